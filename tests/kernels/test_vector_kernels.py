import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import ABSENT, ELMAN, TANH, Packing, Recurrence, Track
from parallel_nn.kernels.simd.memory import aligned, matrix
from parallel_nn.models.elman.inputs.feeding import scaling_table, source


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(0, 300), st.integers(1, 150), st.booleans())
def test_the_product_is_exact_on_whole_numbers_and_stays_inside_its_output(rows, terms, columns, keep):
    rng = np.random.default_rng(0)
    room, right = matrix(rows + 2, columns + 32), matrix(terms, columns)
    room[...], right[...] = 3, rng.integers(-9, 9, right.shape)
    left = rng.integers(-9, 9, (terms, rows)).astype(np.float32).T
    expected = room.copy()
    expected[1:-1, 16:-16] = left.astype(int) @ right.astype(int) + 3 * keep
    out = room[1:-1, 16:-16]
    kernels.products.product(out, out if keep else out[:0], left, right)
    assert np.array_equal(room, expected)


@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (16, 16), (37, 50)])
def test_transposition(shape):
    source, out = np.random.default_rng(0).normal(size=shape).astype(np.float32), matrix(*shape[::-1])
    kernels.products.transpose(out, source)
    assert np.array_equal(out[:, : shape[0]], source.T)
    assert not out[:, shape[0] :].any()


def test_tanh_is_good_to_a_few_units_in_the_last_place():
    x = np.concatenate([np.geomspace(1e-30, 50, 8000), np.linspace(-9, 9, 8000)]).astype(np.float32)
    sums, states = aligned((1, len(x))), aligned((2, len(x)))
    sums[0], none = x, sums[:0]
    layer = Recurrence(ELMAN, TANH, len(x), 0, 0, ABSENT, ABSENT, ABSENT)
    track, packing = Track(states, sums, none, none[None]), Packing(np.array([1]), np.array([0]), np.array([0, 1]))
    kernels.recurrence.forward(layer, track, packing, none, none, none, 0, 1, True, False)
    exact = np.tanh(x.astype(float))
    assert (np.abs(states[1] - exact) / np.spacing(np.abs(exact).astype(np.float32))).max() <= 6


def test_softmax_matches_float64_and_survives_huge_scores():
    scores = np.random.default_rng(0).normal(size=(50, 21)).astype(np.float32) * np.geomspace(1, 1e30, 50)[:, None]
    values, best = matrix(50, 21), np.empty(50, np.int64)
    values[:, :21] = scores
    exact = np.exp(values[:, :21].astype(float) - values[:, :21].max(axis=1, keepdims=True))
    kernels.losses.softmax(values, 21, best)
    np.testing.assert_allclose(values[:, :21], exact / exact.sum(axis=1, keepdims=True), rtol=5e-6, atol=1e-20)
    assert np.array_equal(best, scores.argmax(axis=1))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("inputs", [1, 3, 15, 17])
def test_narrow_inputs_are_read_right_up_to_a_forbidden_page_and_no_further(dtype, inputs):
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8)
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + 2 * mmap.PAGESIZE), mmap.PAGESIZE, 0)
    x = pages[: 2 * mmap.PAGESIZE].view(dtype)[-40 * inputs :].reshape(40, inputs)
    out, weights, rng = matrix(40, 128), matrix(inputs + 1, 128), np.random.default_rng(0)
    x[...], weights[...] = rng.integers(0, 99, x.shape), rng.integers(-9, 9, weights.shape)
    scaled = source(x, scaling_table(np.arange(inputs), np.full(inputs, 2)))
    for rows in (np.arange(40), np.array([39])):
        kernels.dense.project(out[: len(rows)], weights[-1:], scaled, rows, weights[:-1], aligned((128, 96)), False)
        assert np.array_equal(out[: len(rows)], 2 * (x[rows] - np.arange(inputs)) @ weights[:-1] + weights[-1])

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from parallel_nn import BayesClassifier
from parallel_nn.models.classical import byte_sums, one_pass
from parallel_nn.models.classical.moments import Moments

KINDS = ["shared", "per-class", "diagonal"]


def empty(kind, classes, width):
    return Moments.within(np.zeros(Moments.size(kind, classes, width)), kind, classes, width)


def assert_moments_of(moments, x, labels, tolerance):
    scatters = np.zeros((len(moments.counts), x.shape[1], x.shape[1]))
    for k in np.unique(labels):
        members = x[labels == k].astype(np.longdouble)
        gaps = (members - members.mean(axis=0)).astype(float)
        scatters[k] = gaps.T @ gaps
        np.testing.assert_allclose(moments.means[k], members.mean(axis=0), rtol=1e-14, atol=1e-13)
    expected = {"shared": scatters.sum(axis=0)[None], "per-class": scatters, "diagonal": scatters.diagonal(0, 1, 2)}
    assert moments.counts.tolist() == np.bincount(labels, minlength=len(scatters)).tolist()
    np.testing.assert_allclose(moments.scatter, expected[moments.kind], rtol=tolerance, atol=tolerance)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(KINDS), st.lists(st.integers(0, 60), max_size=6), st.sampled_from([0, 1e8]))
def test_uneven_class_sorted_shards_merge_to_the_moments_of_all(kind, cuts, offset):
    random = np.random.default_rng(len(cuts))
    x, labels = random.normal(size=(60, 3)) + offset, np.sort(random.choice([0, 1, 3], 60))
    total = empty(kind, 4, 3)
    for rows in np.split(np.arange(60), sorted(cuts)):
        shard = empty(kind, 4, 3)
        shard.add_patterns(x[rows], labels[rows])
        total.add(shard)
    assert_moments_of(total, x, labels, 1e-6 if offset else 1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("patterns", "width"), [(1, 1), (1031, 97), (70_001, 3)])
def test_byte_sums_are_exact_at_the_extremes_with_and_without_the_kernel(kind, dtype, patterns, width):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    x = random.integers(limits.min, limits.max, (patterns, width), dtype, endpoint=True)
    x[:, 0], x[1:, -1] = limits.max, limits.min
    labels, picks = np.sort(random.integers(3, size=patterns)), random.permutation(patterns)
    found = []
    for large in (False, kind != "diagonal"):
        found.append(empty(kind, 3, width))
        byte_sums.add_sums(found[-1], x, picks, labels, large)
        byte_sums.to_moments(found[-1], np.full(width, -byte_sums.middle(x.dtype)))
        assert_moments_of(found[-1], x[picks], labels, 1e-9)
    assert found[0].scatter.tobytes() == found[1].scatter.tobytes()


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-13)])
def test_bytes_over_255_are_summed_as_bytes_and_nothing_else_is(kind, dtype, tolerance):
    levels, labels, picks = np.arange(512).reshape(32, 16).T % 256, np.arange(16) // 6, np.arange(16)
    for x in (levels.astype(dtype, "C") / 255, levels.astype(dtype, "C") * dtype(1 / 255)):
        moments = empty(kind, 3, 32)
        assert byte_sums.from_fractions(moments, x, picks, labels, np.zeros(32))
        assert_moments_of(moments, levels / 255, labels, tolerance)
    for stray in (0.5, -1 / 255, 256 / 255, 1e-30, 1 - 10 * tolerance):
        x[-1, -1], moments = stray, empty(kind, 3, 32)
        assert not byte_sums.from_fractions(moments, x, picks, labels, np.zeros(32))
        assert not moments.counts.any()


@pytest.mark.parametrize("divisor", [1, 255])
def test_the_kernels_of_a_large_problem_give_scikit_learns_answer_even_if_one_lane_declines(divisor, monkeypatch):
    monkeypatch.setattr(one_pass, "KERNEL_PRODUCTS", 0)
    x, labels = load_digits(return_X_y=True)
    x[7, 7] = 3 if divisor == 1 else 3.3
    x = x * 15 / divisor
    expected = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(BayesClassifier(shrinkage=0.1).fit(x, labels).predict_proba(x), expected, atol=1e-10)

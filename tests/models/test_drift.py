"""Augmenting by drift moves the inputs whose level wanders within a class, and no others."""

import numpy as np
import pytest

from parallel_nn import ElmanClassifier
from parallel_nn.models.elman.inputs.drift import drifted, wander
from parallel_nn.models.patterns import Patterns


def test_wander_is_the_spread_of_level_that_neither_classes_nor_chance_explain():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.integers(2, size=(2000, 1)), 8, axis=1)
    x = rng.normal(size=(2000, 8, 3))
    x[..., 1] += 10 * y
    x[..., 2] += rng.normal(0, 3, (2000, 1))
    assert wander(Patterns(x, y, per_step=True)) == pytest.approx([0, 0, 3], abs=0.15)


def test_each_input_of_a_sequence_gets_one_offset_that_its_number_decides():
    patterns, most, numbers = Patterns(np.zeros((1000, 2)), starts=np.arange(0, 1001, 2)), np.r_[1, 5.0], np.arange(500)
    offsets = drifted(patterns, numbers, most, np.uint64(3), numbers).x
    assert np.array_equal(offsets[::2], offsets[1::2])
    assert offsets.max(axis=0) == pytest.approx(most, rel=0.02) == -offsets.min(axis=0)
    assert np.array_equal(drifted(patterns, np.r_[0], most, np.uint64(3), np.r_[77]).x[0], offsets[154])


def test_a_slow_input_that_only_happens_to_follow_the_class_is_not_relied_on():
    def log(seed, offset):
        rng = np.random.default_rng(seed)
        y = np.arange(3000) // 250 % 2
        level = np.repeat(rng.normal(size=12), 250)
        return np.column_stack([y + rng.normal(0, 0.6, 3000), level + y + offset]), y

    plain, drifting = (
        ElmanClassifier(task="classify-steps", hidden=16, n_ranks=1, **options).fit(*log(0, 0)).score(*log(1, 2))
        for options in ({"augment": False}, {})
    )
    assert drifting > max(0.9, plain + 0.03)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.data.loading import load_folds
from parallel_nn.data.splits import fold_numbers, held_out
from parallel_nn.errors import InputError
from parallel_nn.settings.data import DataSettings
from tests.data.samples import as_csv, load, written

SIZES = st.lists(st.integers(4, 60), min_size=1, max_size=6)
QUICK = settings(max_examples=40, derandomize=True, deadline=None)


@QUICK
@given(SIZES, st.floats(0.05, 0.5), st.integers(0, 9))
def test_a_holdout_keeps_the_classes_in_proportion(sizes, share, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    held = held_out(strata, None, share, seed)
    assert held.sum() == max(1, round(share * len(strata)))
    assert abs(np.bincount(strata[held], minlength=len(sizes)) - held.mean() * np.array(sizes)).max() <= 1.5


@QUICK
@given(SIZES, st.integers(2, 4), st.integers(0, 9))
def test_folds_keep_groups_whole_and_none_is_empty(sizes, folds, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.random.default_rng(seed).permutation(len(strata)) % (folds + seed)
    numbers = fold_numbers(strata, groups, folds, seed)
    assert set(numbers) == set(range(folds))
    assert all(len(set(numbers[groups == group])) == 1 for group in set(groups))


def test_a_holdout_of_groups_is_of_about_the_size_asked_for_in_each_class():
    groups = np.arange(600) // 10
    held = held_out(groups % 3, groups, 0.2, 0)
    assert np.bincount((groups % 3)[held]).tolist() == [40, 40, 40]


def test_a_lone_pattern_of_its_class_is_trained_on():
    assert not any(held_out(np.array([0, 1, 1, 1, 1, 1]), None, 0.6, seed)[0] for seed in range(5))


def test_the_seed_decides_the_holdout():
    rows = [load("digits", holdout=100, seed=seed).test.patterns.rows.tolist() for seed in (0, 0, 1)]
    assert rows[0] == rows[1] != rows[2] and len(rows[0]) == 100


def test_the_first_of_each_class_train():
    y, split = load("digits").train.y, load("digits", train_per_class=3)
    assert split.train.rows.tolist() == sorted(row for digit in range(10) for row in np.flatnonzero(y == digit)[:3])
    assert len(split.test.patterns) == len(y) - 30


def test_folds_test_every_pattern_once():
    tests = [split.test.patterns for split in load_folds("digits", DataSettings(), "classify", 0, 4)]
    assert sorted(np.concatenate([test.rows for test in tests])) == list(range(1797))
    assert np.ptp([np.bincount(test.targets) for test in tests], axis=0).max() <= 1


@pytest.mark.parametrize(
    "options",
    [{"holdout": 1797}, {"holdout": 1.5}, {"holdout": 0.1, "train_per_class": 2}, {"holdout": 0.1, "test": "digits"}],
)
def test_an_impossible_split_is_refused(options):
    with pytest.raises(InputError, match="--holdout"):
        load("digits", **options)


def test_validation_patterns_come_last_in_proportion_and_leave_the_holdout_as_it_is():
    plain, split = load("digits", holdout=0.2), load("digits", holdout=0.2, validation=0.1)
    assert split.test.patterns.rows.tolist() == plain.test.patterns.rows.tolist()
    assert sorted(split.train.rows) == plain.train.rows.tolist() and split.validation == 144
    assert np.ptp(np.bincount(split.train.targets[-144:])) <= 1


def test_validation_takes_whole_groups_before_windows_are_cut(tmp_path):
    rows = [[f"s{n // 40}", n // 20, n + 0.5 * (n % 2), "ab"[n // 20 % 2]] for n in range(200)]
    path = written(tmp_path / "t.csv", as_csv([["person", "clip", "v", "class"], *rows]))
    settings = DataSettings(sequence="clip", group="person", window=5, stride=1)
    for split in load_folds(str(path), settings, "classify", 0, 5, validation=0.25):
        sides = split.train.x[: -split.validation], split.train.x[-split.validation :], split.test.patterns.x
        people = [set((side // 40).ravel()) for side in sides]
        assert list(map(len, people)) == [3, 1, 1] and len(set.union(*people)) == 5

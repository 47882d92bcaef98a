"""Which patterns train, which validate and which test. Holdouts, validation and folds are all chosen here.

Whole recordings and whole groups are dealt out, before any window is cut, so no step is on two sides. A log is divided
in time. `strata` are class numbers, or zeros where there are no classes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset
from parallel_nn.data.labels import numbered
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array
from parallel_nn.settings.model import Task

TRAIN, VALIDATION, TEST, UNUSED = range(4)


@dataclass(frozen=True)
class Division:
    data: Dataset
    """The data that was divided, with a log's recordings cut where a side ends."""
    sides: Array
    """For each pattern, `TRAIN`, `VALIDATION`, `TEST` or `UNUSED`."""

    def rows(self, *sides: int) -> Array | None:
        """The patterns of these sides, side after side; None for all of them in their order."""
        if (self.sides == sides[0]).all():
            return None
        return np.concatenate([np.flatnonzero(self.sides == side) for side in sides])


def divide(data: Dataset, purpose: Task, seed: int, validation: float = 0.0) -> Division:
    """The test patterns that the settings ask for, and of the others the fraction `validation` to validate on."""
    settings = data.settings
    if not (settings.holdout or settings.train_per_class or validation):
        return Division(data, np.full(len(data), TRAIN, np.int8))
    is_one_piece = data.per_step and len(data) == 1
    if is_one_piece and settings.split == "random":
        raise InputError(f"{data.name} is one recording, which is divided in time. Leave out {setting('split')}.")
    if _by_time(data) and data.is_log and not settings.split and not settings.train_per_class:
        other = "" if is_one_piece else f" {setting('split')} random draws from all over it."
        data.notes.append(f"{data.name} is a log, in which neighbours are alike, so its end is set aside.{other}")
    if _by_steps(data) and not settings.train_per_class:
        return _divide_steps(data, purpose, validation)
    strata, sides = _strata(data, purpose), np.full(len(data), TRAIN, np.int8)
    if settings.holdout:
        sides[_set_aside(data, strata, np.arange(len(data)), settings.holdout, seed, "holdout")] = TEST
    elif settings.train_per_class:
        sides[_after_first_of_each_class(data, purpose, strata, settings.train_per_class)] = TEST
    return _with_validation(Division(data, sides), strata, validation, seed)


def folds_of(data: Dataset, purpose: Task, seed: int, folds: int, validation: float = 0.0) -> Iterator[Division]:
    """Divisions in which every training pattern is tested once. A log's folds are stretches of time.

    The patterns that the settings hold out are in no fold, on either side.
    """
    whole = divide(data, purpose, seed)
    rows = np.flatnonzero(whole.sides == TRAIN)
    if _by_steps(data) and not data.settings.train_per_class:
        steps = _steps(data) if whole.data.starts is None else int(whole.data.starts[len(rows)])
        data, numbers = _cut(data, np.linspace(0, steps, _checked_folds(folds, steps) + 1).astype(np.int64)[1:])
    else:
        numbers = np.full(len(data), folds)
        if _by_time(data) and data.groups is None:
            numbers[_time_order(data, rows)] = np.arange(len(rows)) * _checked_folds(folds, len(rows)) // len(rows)
        else:
            groups = None if data.groups is None else data.groups[rows]
            numbers[rows] = fold_numbers(_strata(data, purpose)[rows], groups, folds, seed)
    strata, others = _strata(data, purpose), np.where(numbers < folds, TRAIN, UNUSED)
    divisions = (Division(data, np.where(numbers == fold, TEST, others)) for fold in range(folds))
    return (_with_validation(division, strata, validation, seed) for division in divisions)


def series_sides(data: Dataset, starts: Array, ends: Array, validation: float) -> Array:
    """The side of each row of some series, each divided in time. Its rows from `ends` on have no value yet.

    The holdout, as a fraction or a count, is that of each series. One that is too short for it keeps two rows to train.
    """
    settings, lengths = data.settings, ends - starts[:-1]
    if settings.train_per_class:
        raise InputError(f"{setting('train_per_class')} needs classes. Give {setting('holdout')} to test on the end.")
    if settings.split == "random":
        raise InputError(f"A series is always tested on its end. Leave out {setting('split')}.")
    seen, kept = lengths, np.minimum(lengths, 2)
    if holdout := settings.holdout:
        held_count(holdout, int(lengths.max()), "rows")
        seen = np.maximum(kept, lengths - (holdout if holdout >= 1 else np.maximum(1, np.rint(holdout * lengths))))
    trained = np.maximum(kept, seen - np.ceil(validation * seen))
    counts = np.diff([0 * lengths, trained, seen, np.diff(starts)], axis=0).T.astype(np.int64)
    return np.repeat(np.tile(np.array([TRAIN, VALIDATION, TEST], np.int8), len(lengths)), counts.ravel())


def validation_count(validation: float, total: int) -> int:
    """How many of `total` patterns a fraction sets aside: at least one, and never all."""
    if validation and total < 2:
        raise InputError(f"{setting('validation')} needs at least two patterns or recordings.")
    return min(math.ceil(validation * total), total - 1)


def held_count(holdout: float, total: int, things: str = "patterns") -> int:
    """How many of `total` a fraction or a count holds out."""
    count = int(holdout) if holdout >= 1 else max(1, round(holdout * total))
    if count >= total:
        raise InputError(
            f"--holdout {holdout:g} leaves none of the {total:,} {things} to train on. Give a smaller one."
        )
    return count


def _strata(data: Dataset, purpose: Task) -> Array:
    if data.targets is None or purpose == "regress" or data.per_step:
        return np.zeros(len(data), np.int64)
    return numbered(data.targets, data.name)[0]


def _with_validation(division: Division, strata: Array, validation: float, seed: int) -> Division:
    if validation:
        rows = np.flatnonzero(division.sides == TRAIN)
        count = validation_count(validation, len(rows))
        division.sides[_set_aside(division.data, strata, rows, count, seed, "validation")] = VALIDATION
    return division


def _set_aside(data: Dataset, strata: Array, rows: Array, share: float, seed: int, option: str) -> Array:
    """A fraction or a count of the patterns `rows`: the last in time, or drawn with the classes in proportion."""
    groups = None if data.groups is None else data.groups[rows]
    if not _by_time(data):
        return rows[held_out(strata[rows], groups, share, seed, option)]
    last = _time_order(data, rows)[-held_count(share, len(rows)) :]
    if data.groups is None:
        return last
    whole = np.isin(data.groups[rows], data.groups[last])
    if whole.all():
        raise InputError(
            f"Every group has patterns at the end of {data.name}, and a group is never divided. "
            f"Leave out {setting('split')} or {setting('group')}."
        )
    return rows[whole]


def _after_first_of_each_class(data: Dataset, purpose: Task, strata: Array, count: int) -> Array:
    if data.targets is None or purpose == "regress" or data.per_step:
        raise InputError(
            f"--train-per-class needs classes of whole patterns, and {data.name} gives none. Use {setting('holdout')}."
        )
    held = after_first(strata, count)
    if data.groups is not None and np.intersect1d(data.groups[held], data.groups[~held]).size:
        raise InputError(f"--train-per-class would put one group on both sides of the split. Use {setting('holdout')}.")
    if not held.any():
        data.notes.append(f"No class has more than {count} patterns, so none is left to test on.")
    return held


# Dividing in time


def _is_one_recording(data: Dataset) -> bool:
    return data.settings.window is not None and data.kind == "sequences" and (data.is_log or len(data) == 1)


def _by_time(data: Dataset) -> bool:
    if data.settings.split:
        return data.settings.split == "last"
    return data.groups is None and (data.is_log or _is_one_recording(data))


def _by_steps(data: Dataset) -> bool:
    """Whether the data is one long recording, which is divided at a step."""
    return _by_time(data) and data.groups is None and _is_one_recording(data)


def _time_order(data: Dataset, rows: Array) -> Array:
    return rows if data.times is None else rows[np.argsort(data.times[rows], kind="stable")]


def _steps(data: Dataset) -> int:
    return data.values.shape[1 if data.starts is None else 0]


def _divide_steps(data: Dataset, purpose: Task, validation: float) -> Division:
    settings, steps = data.settings, _steps(data)
    holdout, window = settings.holdout or 0, settings.window or 1
    if holdout >= 1 and purpose != "classify-steps":  # so many windows
        holdout = window + (holdout - 1) * (settings.stride or window)
    test_from = steps - (held_count(holdout, steps, "steps") if holdout else 0)
    return Division(*_cut(data, np.array([test_from - validation_count(validation, test_from), test_from])))


def _cut(data: Dataset, ends: Array) -> tuple[Dataset, Array]:
    """The recordings cut at the steps `ends`, and for each piece how many of those lie at or before its start."""
    if data.starts is None:  # an array of one recording
        targets = data.targets[0] if data.per_step and data.targets is not None else data.targets
        values = Stack.of(data.name, data.values.array()[0])
        data = replace(data, values=values, starts=np.array([0, _steps(data)]), targets=targets)
    assert data.starts is not None
    starts = np.union1d(data.starts, ends)
    owners = np.searchsorted(data.starts, starts[:-1], side="right") - 1
    offsets = starts[:-1] - data.starts[owners]
    ids = [_moved_on(name, offset) for name, offset in zip(data.names(owners), offsets.tolist(), strict=True)]
    targets = data.targets if data.targets is None or data.per_step else data.targets[owners]
    return replace(data, starts=starts, ids=ids, targets=targets), np.searchsorted(ends, starts[:-1], side="right")


def _moved_on(name: str, steps: int) -> str:
    """The id "recording+first step" of the stretch that starts so many steps later."""
    recording, _, first = name.rpartition("+")
    if not steps:
        return name
    return f"{recording}+{int(first) + steps}" if recording and first.isdecimal() else f"{name}+{steps}"


# Drawing at random


def held_out(strata: Array, groups: Array | None, holdout: float, seed: int, option: str = "holdout") -> Array:
    """A mask of test patterns, with the classes in proportion and none of them left without a training pattern."""
    count = held_count(holdout, len(strata))
    if groups is not None:
        return _deal_groups(strata, groups, np.array([len(strata) - count, count]) / len(strata), seed) == 1
    sizes = np.bincount(strata)
    order = _shuffled_by_class(strata, seed)
    place = _places(strata, order)
    # Sainte-Laguë's rule: the k-th pattern of a class of n is taken at (k + 1/2) / n.
    turn = np.where(place + 1 < sizes[strata], (place + 0.5) / sizes[strata], np.inf)
    if np.isfinite(turn).sum() < count:
        raise InputError(
            f"{setting(option)} asks for {count:,} patterns, but only {np.isfinite(turn).sum():,} can be spared "
            "if each class is to keep one to train on. Give a smaller one."
        )
    held = np.zeros(len(strata), bool)
    held[np.argsort(turn, kind="stable")[:count]] = True
    return held


def after_first(strata: Array, count: int) -> Array:
    """A mask of the patterns that follow the first `count` of their class."""
    return _places(strata, np.argsort(strata, kind="stable")) >= count


def fold_numbers(strata: Array, groups: Array | None, folds: int, seed: int) -> Array:
    """The fold in which each pattern is tested."""
    _checked_folds(folds, len(strata))
    if groups is not None:
        return _deal_groups(strata, groups, np.full(folds, 1 / folds), seed)
    numbers = np.empty(len(strata), np.int64)
    numbers[_shuffled_by_class(strata, seed)] = np.arange(len(strata)) % folds
    return numbers


def _checked_folds(folds: int, total: int) -> int:
    if not 2 <= folds <= total:
        raise InputError(f"{total:,} patterns cannot be cut into {folds} folds. Give from 2 to as many as that.")
    return folds


def _shuffled_by_class(strata: Array, seed: int) -> Array:
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _places(strata: Array, order: Array) -> Array:
    """Each pattern's place within its class, given an order that keeps the classes together."""
    sizes = np.bincount(strata)
    places = np.empty(len(strata), np.int64)
    places[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def _deal_groups(strata: Array, groups: Array, shares: Array, seed: int) -> Array:
    """Each pattern's part, where each group goes whole to the part that is furthest from its share of its classes."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if len(members) < len(shares):
        raise InputError(
            f"The data is to be split {len(shares)} ways, but has only {len(members)} group(s), and a group is never "
            f"divided. Name another column with {setting('group')}, or give the test data with {setting('test')}."
        )
    wanted = np.outer(shares, np.bincount(strata))
    dealt, parts = np.zeros_like(wanted), np.empty(len(strata), np.int64)
    for done, group in enumerate(np.random.default_rng(seed).permutation(len(members))):
        classes, counts = np.unique(strata[members[group]], return_counts=True)
        fullness = ((dealt[:, classes] + counts / 2) / wanted[:, classes]) @ counts
        sizes = dealt.sum(axis=1)
        if (sizes == 0).sum() == len(members) - done:
            fullness[sizes > 0] = np.inf  # the groups that are left are needed to leave no part empty
        part = np.lexsort((sizes / shares, fullness))[0]
        dealt[part, classes] += counts
        parts[members[group]] = part
    return parts

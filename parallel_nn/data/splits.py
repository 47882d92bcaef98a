"""Which patterns train and which test. `strata` are class numbers, or zeros where there are no classes."""

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array


def held_count(holdout: float, total: int, things: str = "patterns") -> int:
    """How many of `total` a fraction or a count holds out."""
    count = int(holdout) if holdout >= 1 else max(1, round(holdout * total))
    if count >= total:
        raise InputError(
            f"--holdout {holdout:g} leaves none of the {total:,} {things} to train on. Give a smaller one."
        )
    return count


def held_out(strata: Array, groups: Array | None, holdout: float, seed: int) -> Array:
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
            f"--holdout {holdout:g} asks for {count:,} patterns, but only {np.isfinite(turn).sum():,} can be spared "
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
    if not 2 <= folds <= len(strata):
        raise InputError(f"{len(strata):,} patterns cannot be cut into {folds} folds. Give from 2 to as many as that.")
    if groups is not None:
        return _deal_groups(strata, groups, np.full(folds, 1 / folds), seed)
    numbers = np.empty(len(strata), np.int64)
    numbers[_shuffled_by_class(strata, seed)] = np.arange(len(strata)) % folds
    return numbers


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
            "divided. Name another column with --group, or give the test data with --test."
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

"""Successive halving (Jamieson and Talwalkar, 2016): all trials get a little training, and only the best get more.

A round ends when all of its fits have, so who goes on never depends on the ranks or on who finished first.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from parallel_nn.storage.sweeps import Fit

LEAST_PATTERNS = 200
"""No trial is stopped on the word of fewer validation patterns."""
LEAST_FINALISTS = 3
SHORT_PART = 4
"""With a single fold and seed, a first round trains for one part in so many of the epochs."""


class Round(NamedTuple):
    trials: int
    """How many take part, at most: the best of the round before."""
    repeats: Sequence[tuple[int, int]]
    """The folds and seeds that score a trial, those of earlier rounds included."""
    part: int = 1

    def fits(self, trials: Iterable[int]) -> list[Fit]:
        return [Fit(trial, fold, seed, self.part) for trial in trials for fold, seed in self.repeats]


def rounds(trials: int, fold_sizes: Sequence[int], seeds: int, finalists: int, has_epochs: bool) -> list[Round]:
    """From round to round the folds and seeds double and the trials halve, down to `finalists`.

    With one fold and one seed it is the epochs that grow, if the model `has_epochs`.
    """
    repeats = [(fold, seed) for seed in range(seeds) for fold in range(len(fold_sizes))]
    finalists, last = max(finalists, LEAST_FINALISTS), Round(trials, repeats)
    if len(repeats) == 1:
        kept = max(finalists, math.ceil(trials / SHORT_PART))
        repays = has_epochs and trials / SHORT_PART + kept < trials and fold_sizes[0] >= LEAST_PATTERNS
        return [Round(trials, repeats, SHORT_PART), Round(kept, repeats)] if repays else [last]
    # Further seeds see no new patterns, so all folds are as much evidence as there is.
    count = min(len(fold_sizes), 1 + sum(seen < LEAST_PATTERNS for seen in accumulate(fold_sizes)))
    earlier = []
    while count < len(repeats) and trials > finalists:
        earlier.append(Round(trials, repeats[:count]))
        trials, count = max(finalists, math.ceil(trials / 2)), 2 * count
    return [*earlier, Round(trials, repeats)]


def fits_left(plan: Sequence[Round]) -> int:
    """How many fits the rounds after the first add, if no trial fails."""
    return sum(
        later.trials * (len(later.repeats) - len(earlier.repeats) * (later.part == earlier.part))
        for earlier, later in pairwise(plan)
    )

"""Simple forecasts from an origin's own past: the baselines, and the reference that the network corrects."""

from functools import cached_property

import numpy as np

from parallel_nn.data.forecasts.panel import Panel
from parallel_nn.data.forecasts.recipe import AVERAGED_CYCLES, Recipe, Rule
from parallel_nn.models.patterns import Array

JUDGED_VALUES = 20_000
SIMPLER_BY = 0.98
"""A later and more elaborate rule must cut the error to this share."""


class Past:
    """What is known of some columns at some origins. Results are (origins, offsets or 1, columns).

    An offset counts rows from the origin: -1 is the last row that is known, and 0 the first that is forecast.
    """

    def __init__(self, panel: Panel, origins: Array, span: int, columns: slice) -> None:
        self._panel, self._origins, self._recent = panel, origins, np.arange(-span, 0)
        self._values, self._filled = panel.values[:, columns], panel.filled[:, columns]
        self._changes: dict[int, Array] = {}

    def values(self, offsets: Array) -> Array:
        assert offsets.max() < 0, "a forecast must not look ahead"
        return self._panel.around(self._values, self._origins, offsets)

    def latest(self, offsets: Array) -> Array:
        """The last value at or before each offset that is known at the origin."""
        return self._panel.around(self._filled, self._origins, np.minimum(offsets, -1))

    def by_rule(self, rule: Rule, offsets: Array) -> Array:
        """The rule's value for each offset, from rows before both it and the origin. Lacking those, the last value."""
        nearest = rule.period * np.maximum(1, offsets // rule.period + 1)
        slope = np.nan_to_num(mean(self.changes(rule.period))) / rule.period if rule.drifts else None
        total, count = np.zeros((2, len(self._origins), len(offsets), self._values.shape[1]))
        for cycle in range(rule.cycles):
            back = nearest + cycle * rule.period
            values = self.values(offsets - back) + (0 if slope is None else slope * back[:, None])
            is_there = ~np.isnan(values)
            np.add(total, values, out=total, where=is_there)
            count += is_there
        return total / count if count.all() else np.where(count, total / np.maximum(count, 1), self.latest(offsets - 1))

    def changes(self, period: int) -> Array:
        """How each row of the recent past differs from the row a period before it."""
        if period not in self._changes:
            self._changes[period] = self.recent - self.values(self._recent - period)
        return self._changes[period]

    def scale(self, period: int) -> Array:
        """The mean absolute change over a period; in a series too short for that, its spread."""
        scale = mean(abs(self.changes(period)))
        return np.where(np.isnan(scale), self.spread, scale)

    @cached_property
    def recent(self) -> Array:
        return self.values(self._recent)

    @cached_property
    def level(self) -> Array:
        return mean(self.recent)

    @cached_property
    def spread(self) -> Array:
        return np.nan_to_num(mean(abs(self.recent - self.level)))


def mean(values: Array) -> Array:
    """The mean over the second axis, gaps aside; NaN where there are only gaps."""
    is_there = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_there, values, 0).sum(axis=1, keepdims=True) / is_there.sum(axis=1, keepdims=True)


def in_units(values: Array, unit: Array) -> Array:
    """values / unit, and 0 where the unit is 0. Gaps stay gaps."""
    return values / np.where(unit > 0, unit, np.inf)


def baselines(recipe: Recipe) -> list[Rule]:
    return [Rule(period) for period in (1, *recipe.periods)]


def best_rule(panel: Panel, origins: Array, recipe: Recipe) -> Rule:
    """The rule with the least absolute error over the horizon from these origins, each in units of its own spread.

    Only the shortest season is tried. A longer one brings a stale level, which the network would first have to undo.
    """
    ahead, targets = np.arange(recipe.horizon or 1), slice(panel.targets)
    count = max(50, JUDGED_VALUES // max(len(ahead), recipe.window))
    origins = np.random.default_rng(0).permutation(origins)[:count]
    past, truth = Past(panel, origins, recipe.span, targets), panel.around(panel.values[:, targets], origins, ahead)
    best, least = Rule(), np.inf
    for cycles in (1, AVERAGED_CYCLES, 2 * AVERAGED_CYCLES):
        for rule in (Rule(period, cycles, drifts) for drifts in (False, True) for period in (1, *recipe.periods[:1])):
            error = np.nansum(in_units(abs(past.by_rule(rule, ahead) - truth), past.spread))
            if error < SIMPLER_BY * least:
                best, least = rule, error
    return best

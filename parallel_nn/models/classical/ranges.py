"""The features' ranges, which give each its unit. Those of several pieces of data join to those of the whole."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from parallel_nn.models.classical.features import sample
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.models.sizes import FAINT, gains_for
from parallel_nn.models.tiles import spans
from parallel_nn.resources import threads

FLAG_WIDTH = 3
"""Within its range, a feature of two values varies about three times as much as a measurement, and would drown it."""
READ_VALUES = 2**19


class Ranges(NamedTuple):
    """Each is (features,). Stacked, they are the array "ranges" of a model's progress."""

    low: Array
    high: Array
    two_valued: Array
    """Whether the feature took no value between the two, in a sample of each piece."""
    least_unit: Array
    """The unit of earlier patterns whose extremes were not kept, or 0."""

    @classmethod
    def of(cls, patterns: Patterns) -> Ranges:
        cuts = spans(len(patterns), math.prod(patterns.shape), READ_VALUES)

        def extremes(cut: slice) -> tuple[Array, Array]:
            piece = patterns.select(cut).flat()
            return piece.min(axis=0), piece.max(axis=0)

        lows, highs = zip(*threads.each(extremes, cuts), strict=True)
        low, high, rows = np.min(lows, axis=0), np.max(highs, axis=0), sample(patterns)
        two_valued = ((rows == low) | (rows == high)).all(axis=0)
        return cls(low.astype(np.float64), high.astype(np.float64), two_valued, np.zeros(len(low)))

    @classmethod
    def around(cls, point: Array, units: Array) -> Ranges:
        """Of patterns of which only a point amid them and their units are known. A constant feature has unit 0."""
        return cls(point, point, units == 0, units)

    @classmethod
    def unstacked(cls, stack: Array) -> Ranges:
        low, high, two_valued, least_unit = stack
        return cls(low, high, two_valued > 0, least_unit)

    def joined(self, other: Ranges) -> Ranges:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        ends = np.stack([self.low, self.high, other.low, other.high])
        two_valued = self.two_valued & other.two_valued & ((ends == low) | (ends == high)).all(axis=0)
        return Ranges(low, high, two_valued, np.maximum(self.least_unit, other.least_unit))

    def gains(self, *, each_its_own: bool) -> Array:
        """The powers of two that bring faint features to an ordinary size: one by one, or by one common factor."""
        sizes = np.max([-self.low, self.high, self.least_unit], axis=0)
        return gains_for(sizes if each_its_own else np.full_like(sizes, sizes.max()))

    def amplified(self, gains: Array) -> Ranges:
        return Ranges(self.low * gains, self.high * gains, self.two_valued, self.least_unit * gains)

    def units(self) -> Array:
        """Each feature's largest value less its smallest.

        A constant feature gets the widest range. A flag among other features gets FLAG_WIDTH times its own.
        """
        widths, flags = self.high - self.low, self.two_valued & ~self.two_valued.all()
        units = np.maximum(widths * np.where(flags, FLAG_WIDTH, 1), self.least_unit)
        return np.where(units > 0, units, max(widths.max(), self.least_unit.max()) or 1.0)


def may_be_faint(patterns: Patterns) -> bool:
    """Whether all features might be too small to square, by a look at the first pattern alone."""
    return patterns.x.dtype.kind == "f" and float(np.abs(patterns.select(slice(1)).flat()).max()) < FAINT

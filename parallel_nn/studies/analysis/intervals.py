"""Medians and their ratios, with 95% confidence intervals.

Run times are taken as log-normal. The median of n values then has about sqrt(pi / 2) times the standard error of their
mean, in logarithms. Five runs are too few for an interval from order statistics or from the bootstrap.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

LEVEL = 0.95


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """None with fewer than two runs."""

    def through(self, monotone: Callable[[float], float]) -> "Estimate":
        ends = sorted(map(monotone, self.interval)) if self.interval else None
        return Estimate(monotone(self.value), (ends[0], ends[1]) if ends else None)


def median(seconds: Sequence[float]) -> Estimate:
    return _estimate(statistics.median(seconds), seconds)


def ratio(above: Sequence[float], below: Sequence[float]) -> Estimate:
    return _estimate(statistics.median(above) / statistics.median(below), above, below)


def serial_fraction(speedup: float, ranks: int) -> float:
    """The Karp-Flatt fraction (1/S - 1/p) / (1 - 1/p): what Amdahl's law would need to be serial to give S."""
    return (1 / speedup - 1 / ranks) / (1 - 1 / ranks)


def scaled_serial_fraction(speedup: float, ranks: int) -> float:
    """The same for weak scaling, from Gustafson's law: (p - S) / (p - 1)."""
    return (ranks - speedup) / (ranks - 1)


def _estimate(value: float, *samples: Sequence[float]) -> Estimate:
    """Student's interval, with Welch's degrees of freedom where there are two samples."""
    from scipy.special import stdtrit

    if min(map(len, samples)) < 2:
        return Estimate(value, None)
    variances = [(statistics.variance(map(math.log, sample)) / len(sample), len(sample) - 1) for sample in samples]
    total = sum(variance for variance, _ in variances)
    if not total:
        return Estimate(value, (value, value))
    freedom = total**2 / sum(variance**2 / count for variance, count in variances)
    factor = math.exp(stdtrit(freedom, (1 + LEVEL) / 2) * math.sqrt(total * math.pi / 2))
    return Estimate(value, (value / factor, value * factor))

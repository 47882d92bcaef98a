"""The cost model's constants: what compute and messages take on some hardware."""

from __future__ import annotations

import statistics
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from parallel_nn.cluster.comm.point_to_point import LONGEST_NAP

Samples = Sequence[Sequence[float]]
"""Pairs of an amount, in flops or bytes, and the seconds that it took."""


@dataclass(frozen=True, kw_only=True)
class ComputeSamples:
    """One calibration's measurements of the fields of `Compute`."""

    partial: Samples
    update: Samples
    merge: Samples
    lane_flops: float
    crowd: int = 1
    crowding: float = 1.0


@dataclass(frozen=True)
class LinkSamples:
    """One calibration's measurements of the fields of `Wire`."""

    one_way: Samples
    late: Samples
    conference: float
    swap: Samples = ()
    """Empty in a study that did not measure them."""


class Curve:
    """Seconds as a function of flops or bytes: straight lines through the median at each measured amount.

    Beyond the largest amount, time is proportional to it. Below the smallest, the first line goes on, but no faster
    than in proportion.
    """

    def __init__(self, *samples: Samples) -> None:
        groups: dict[float, list[float]] = {}
        for amount, seconds in chain(*samples):
            groups.setdefault(amount, []).append(seconds)
        self.amounts = sorted(groups)
        self.seconds = [statistics.median(groups[amount]) for amount in self.amounts]

    def __call__(self, amount: float) -> float:
        x, y = self.amounts, self.seconds
        if amount >= x[-1] or len(x) == 1:
            return y[-1] * amount / x[-1] if x[-1] else y[-1]
        right = max(1, bisect_left(x, amount))
        line = y[right] + (y[right] - y[right - 1]) * (amount - x[right]) / (x[right] - x[right - 1])
        return line if amount >= x[0] else min(y[0], max(line, y[0] * amount / x[0]))


@dataclass(frozen=True)
class Compute:
    partial: Curve
    """A rank's own lanes in one step, the loop's overhead included, by their flops."""
    update: Curve
    """By flops."""
    merge: Curve
    """By a partial result's bytes."""
    lane_flops: float
    """The size of the lanes that were measured. Smaller ones need more merges for the same flops."""
    crowd: int = 1
    crowding: float = 1.0
    """How many times longer a step's slowest rank takes when `crowd` ranks of a node compute at once."""

    @classmethod
    def pooled(cls, calibrations: Sequence[ComputeSamples]) -> Compute:
        crowd = max(each.crowd for each in calibrations)
        crowding = statistics.median(each.crowding for each in calibrations if each.crowd == crowd)
        return cls(
            partial=Curve(*(each.partial for each in calibrations)),
            update=Curve(*(each.update for each in calibrations)),
            merge=Curve(*(each.merge for each in calibrations)),
            lane_flops=calibrations[0].lane_flops,
            crowd=crowd,
            crowding=max(1.0, crowding),
        )

    def slowdown(self, busy: int) -> float:
        """With `busy` ranks at work on a node: from 1 for a rank alone, in a line up to `crowding` for the `crowd`."""
        return 1 + (self.crowding - 1) * min(1, (busy - 1) / max(1, self.crowd - 1))


@dataclass(frozen=True)
class Wire:
    """A link between two ranks."""

    one_way: Curve
    """A message to a rank that waits for it, by bytes."""
    late: Curve
    """The part of that which cannot pass while the receiver still computes."""
    conference: float
    """A status to the master and its answer."""
    swap: Curve
    """A message each way at once, on a link that has had no rest."""

    @classmethod
    def pooled(cls, probes: Sequence[LinkSamples]) -> Wire:
        conference = statistics.median(each.conference for each in probes)
        one_way, late = Curve(*(each.one_way for each in probes)), Curve(*(each.late for each in probes))
        return cls(one_way, late, conference, Curve(*(each.swap or each.one_way for each in probes)))

    @classmethod
    def described(cls, latency: float, bandwidth: float) -> Wire:
        """A link of n / bandwidth + latency, on which nothing moves before the receiver asks for it."""
        line = Curve([(0, latency), (2**50, latency + 2**50 / bandwidth)])
        return cls(line, line, 2 * latency, line)

    @property
    def latency(self) -> float:
        return self.one_way.seconds[0]

    @property
    def bandwidth(self) -> float:
        """Bytes a second, in the largest message measured."""
        seconds = self.one_way.seconds[-1]
        return self.one_way.amounts[-1] / (seconds - self.latency if seconds > self.latency else seconds)


@dataclass(frozen=True)
class Hardware:
    compute: Compute
    within: Wire
    """Between two ranks of a node."""
    between: Wire
    longest_nap: float = LONGEST_NAP
    deciding: float = 1.5e-4
    """The master's time in Python between two stretches of steps, for which all ranks wait."""


ASSUMED_WITHIN = Wire.described(latency=5e-6, bandwidth=5e9)
"""Shared memory, where no link within a node was measured."""
ASSUMED_BETWEEN = Wire.described(latency=25e-6, bandwidth=1.25e9)
"""10 Gbit/s Ethernet, where no link between nodes was measured."""

"""All that the training rows decide about a forecast, besides the weights. It is stored with the model."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from parallel_nn.data.forecasts.clock import Clock

LEAST_SPAN = 64
AVERAGED_CYCLES = 4
HARMONICS = 3


class Rule(NamedTuple):
    """A simple forecast: the mean of the values whole periods back. The default is the last value."""

    period: int = 1
    cycles: int = 1
    """How many such values are averaged."""
    drifts: bool = False
    """Whether each is first carried along the line through the first and the last period of the recent past."""

    def __str__(self) -> str:
        if self.period == 1:
            values = "the last value" if self.cycles == 1 else f"the mean of the last {self.cycles} values"
        elif self.cycles == 1:
            values = f"the value {self.period} steps before"
        else:
            values = f"the mean of the last {self.cycles} seasons of {self.period} steps"
        return values + " plus the trend" * self.drifts


class Tail(NamedTuple):
    """The last training rows of a series, which data that continues it looks back on."""

    series: str
    values: tuple[tuple[float | None, ...], ...]
    times: tuple[float, ...]
    """If the series has none, the rows' numbers."""


@dataclass(frozen=True)
class Recipe:
    window: int
    horizon: int | None = None
    """None where the network reads raw windows, and gives the next row."""
    known: int = 0
    """How many inputs, the last ones, are known ahead. The first ones are the targets."""
    clock: Clock | None = None
    fills_skips: bool = False
    """Whether a time that the clock skips is a row with gaps."""
    periods: tuple[int, ...] = ()
    """The seasons' lengths, in steps."""
    calendar: tuple[float, ...] = ()
    """The cycles, in seconds, whose phases are inputs."""
    rule: Rule = Rule()  # noqa: RUF009
    """The network learns what this rule gets wrong."""
    stops_at_zero: tuple[bool, ...] = ()
    """For each target, whether it comes down to zero and no further, as counts do."""
    tails: tuple[Tail, ...] = ()

    @property
    def span(self) -> int:
        """The recent past: the rows before an origin that give its level, its scale and its trend."""
        return max(LEAST_SPAN, 2 * max(self.periods, default=1))

    @property
    def reach(self) -> int:
        """How many rows before an origin have any effect."""
        longest = max(self.periods, default=1)
        seasons = max(AVERAGED_CYCLES * longest, self.rule.cycles * self.rule.period)
        return max(self.span + longest, self.window + seasons)

    @property
    def seasons(self) -> list[Rule]:
        """The rules, besides its own, whose forecasts the network sees."""
        rules = (Rule(period, cycles, self.rule.drifts) for period in self.periods for cycles in (1, AVERAGED_CYCLES))
        return [rule for rule in rules if rule != self.rule]

    def harmonics(self, cycle: float) -> int:
        """How many sines and cosines tell the phase of a cycle of the calendar."""
        assert self.clock
        return min(HARMONICS, round(cycle / self.clock.seconds) // 2)

    def inputs(self, targets: int, columns: int) -> int:
        """How many inputs each step of a pattern has. `patterns` makes them."""
        if self.horizon is None:
            return columns
        phases = sum(2 * self.harmonics(cycle) for cycle in self.calendar)
        return columns + targets * (2 + len(self.seasons)) + 2 * self.known + phases + 2

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Recipe:
        tails = (Tail(name, tuple(map(tuple, values)), tuple(times)) for name, values, times in stored["tails"])
        parts: dict[str, Any] = {name: tuple(stored[name]) for name in ("periods", "calendar", "stops_at_zero")}
        parts |= {"clock": stored["clock"] and Clock(**stored["clock"]), "rule": Rule(*stored["rule"])}
        parts["tails"] = tuple(tails)
        return cls(**stored | parts)

    @classmethod
    def of_format_1(cls, tail: tuple[tuple[float, ...], ...], times: tuple[float, ...]) -> Recipe:
        """It held the last window with its times, if any. Without them, no row is known to follow the training rows."""
        step = max((after - before for before, after in pairwise(times)), default=0)
        end = Tail("", tail, times[-len(tail) :] or (sys.maxsize,) * len(tail))
        return cls(len(tail), clock=Clock("number", step) if step else None, tails=(end,))

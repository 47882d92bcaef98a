"""One series or many, one after another in one array, with a row for each tick of their clock."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from parallel_nn.data.arrays.reading import starts_of
from parallel_nn.data.forecasts.clock import Clock
from parallel_nn.data.forecasts.recipe import Tail
from parallel_nn.data.sequences.gaps import carried_forward
from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import require_memory

ADDED = -1
"""The source of a row that the data does not have: a skipped time, a training row before it, or the future."""


@dataclass(frozen=True)
class Panel:
    values: Array
    """(rows, inputs), of which the first are the targets. NaN marks a gap."""
    targets: int
    starts: Array
    """Each series' first row, and the end of the last."""
    names: tuple[str, ...]
    times: Array
    """Where the data tells no time, each row's number in its series."""
    sources: Array
    """Each row's place in the data, or `ADDED`."""

    @cached_property
    def owners(self) -> Array:
        """Each row's series."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))

    @cached_property
    def filled(self) -> Array:
        """The values with each gap filled by the last value before it, if there is one."""
        return carried_forward(self.values, self.starts)

    @cached_property
    def measured(self) -> Array:
        """A mask of the rows that have all targets."""
        return np.isfinite(self.values[:, : self.targets].sum(axis=1))

    @property
    def ends(self) -> Array:
        """For each series, the row after its last with any target: where its forecast starts."""
        has_any = ~np.isnan(self.values[:, : self.targets]).all(axis=1)
        after = np.maximum.reduceat(np.where(has_any, np.arange(len(self.values)) + 1, 0), self.starts[:-1])
        return np.maximum(after, self.starts[:-1])

    def around(self, array: Array, origins: Array, offsets: Array) -> Array:
        """The rows (origins, offsets, columns) of an array that is laid out like the values; NaN outside a series.

        An origin belongs to the series of the row before it.
        """
        owners, rows = self.owners[origins - 1, None], origins[:, None] + offsets
        found = array.take(rows, axis=0, mode="clip")
        found[(rows < self.starts[owners]) | (rows >= self.starts[owners + 1])] = np.nan
        return found

    def until(self, ends: Array) -> Panel:
        """The panel with no values from each series' row `ends` on. Rows keep their numbers."""
        is_later = np.arange(len(self.values)) >= ends[self.owners]
        return replace(self, values=np.where(is_later[:, None], np.nan, self.values))

    def excerpts(self, origins: Array, back: int, ahead: int, clock: Clock | None) -> Panel:
        """A series for each origin: up to `back` rows before it, and `ahead` from it on, which are added if need be."""
        owners = self.owners[origins - 1]
        firsts, lasts = np.maximum(self.starts[owners], origins - back), self.starts[owners + 1] - 1
        lengths = origins + ahead - firsts
        require_memory(32 * int(lengths.sum()) * self.values.shape[1], "This forecast", "Ask for fewer steps.")
        wanted = np.repeat(firsts, lengths) + _counting(lengths)
        rows = np.minimum(wanted, np.repeat(lasts, lengths))
        names = tuple(self.names[owner] for owner in owners.tolist())
        return self._spread(rows, wanted - rows, starts_of(lengths), clock, names)

    def ticks(self, clock: Clock) -> Array:
        """For each row, the steps of the clock until the next: at least one."""
        ticks = np.maximum(1, clock.ticks(self.times, np.roll(self.times, -1)))
        ticks[self.starts[1:] - 1] = 1
        return ticks

    def without_skips(self, clock: Clock) -> Panel:
        """The panel with an empty row for each time that is skipped."""
        ticks = self.ticks(clock)
        require_memory(32 * int(ticks.sum()) * self.values.shape[1], "Filling in skipped times", "Check the times.")
        rows = np.repeat(np.arange(len(ticks)), ticks)
        return self._spread(rows, _counting(ticks), starts_of(ticks)[self.starts], clock, self.names)

    def after(self, tails: dict[str, Tail]) -> Panel:
        """The panel with each of these tails put before the series of its name."""
        if not tails:
            return self
        counts = np.array([len(tails[name].values) if name in tails else 0 for name in self.names])
        places, used = np.repeat(self.starts[:-1], counts), [tails[name] for name in self.names if name in tails]
        return replace(
            self,
            values=np.insert(self.values, places, np.array([row for tail in used for row in tail.values], float), 0),
            starts=self.starts + starts_of(counts),
            times=np.insert(self.times, places, [time for tail in used for time in tail.times]),
            sources=np.insert(self.sources, places, ADDED),
        )

    def tails(self, ends: Array, rows: int) -> tuple[Tail, ...]:
        """So many rows of each series before its row `ends`. The first is filled, as the rows before it are lost."""
        tails = []
        for name, first, end in zip(self.names, np.maximum(self.starts[:-1], ends - rows), ends, strict=True):
            if first < end:
                values = np.concatenate([self.filled[first : first + 1], self.values[first + 1 : end]])
                cells = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
                tails.append(Tail(name, tuple(map(tuple, cells)), tuple(self.times[first:end].tolist())))
        return tuple(tails)

    def _spread(self, rows: Array, ticks: Array, starts: Array, clock: Clock | None, names: tuple[str, ...]) -> Panel:
        """These rows or, where `ticks` is above 0, an empty row so many steps after them."""
        values, times, is_added = self.values[rows], self.times[rows], ticks > 0
        values[is_added] = np.nan
        times[is_added] = (clock or Clock("number", 1)).later(times[is_added], ticks[is_added])
        values[starts[:-1]] = self.filled[rows[starts[:-1]]]
        return Panel(values, self.targets, starts, names, times, np.where(is_added, ADDED, self.sources[rows]))


def _counting(lengths: Array) -> Array:
    """0, 1, 2, ... up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)

"""Who holds what and who sends what to whom. Pure arithmetic, from which the update strategies make their schedules."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from parallel_nn.errors import InputError, setting


def split(count: int, holders: int) -> tuple[range, ...]:
    """Runs of nearly equal length. The first, which is the master's, is never longer than another."""
    return tuple(range(a, b) for a, b in pairwise(count * holder // holders for holder in range(holders + 1)))


@dataclass(frozen=True)
class Grid:
    """Ranks in rows, which share out the lanes, and columns, which share out the model's parts.

    Rank r stands in row r // columns. Row 0 updates the weights. Ranks beyond the grid are idle.
    """

    lanes: tuple[range, ...]
    parts: tuple[range, ...]

    @classmethod
    def of(cls, ranks: int, lanes: int, parts: int, *, pipelined: bool = False, dedicated: bool = False) -> Grid:
        """The grid whose busiest rank has the least work; among equals, the squarest."""
        if pipelined and dedicated:
            raise InputError(f"A pipeline of layers has no use for {setting('dedicated_master')}. Leave it out.")
        if pipelined:
            return cls(split(lanes, 1), split(parts, min(ranks, parts)))
        spare = int(dedicated and ranks > 1)  # a dedicated master is a row without lanes

        def rows(columns: int) -> int:
            return min(lanes, ranks // columns - spare)

        def load(columns: int) -> tuple[int, int]:
            busiest = math.ceil(lanes / rows(columns)) * math.ceil(parts / columns)
            return busiest, abs(rows(columns) - columns)

        choices = range(1, min(parts, ranks // (1 + spare)) + 1)
        columns = choices[-1] if lanes == 1 else min(choices, key=load)
        return cls((range(0),) * spare + split(lanes, rows(columns)), split(parts, columns))

    @property
    def rows(self) -> int:
        return len(self.lanes)

    @property
    def columns(self) -> int:
        return len(self.parts)

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def rank(self, row: int, column: int) -> int:
        return row * self.columns + column


def crews(grid: Grid, nodes: Sequence[Hashable]) -> tuple[range, ...]:
    """The rows in runs that can share memory, given each rank's node. A row of several columns stays by itself."""
    keys = nodes[: grid.rows] if grid.columns == 1 else range(grid.rows)
    runs = [list(rows) for _, rows in groupby(range(grid.rows), keys.__getitem__)]
    return tuple(range(rows[0], rows[-1] + 1) for rows in runs)


def parent(row: int, route: str) -> int:
    """Where a row other than 0 sends its results: along a star, or along a binomial tree.

    In the tree, a row's parent is its number with the lowest set bit cleared: 5 and 6 send to 4, and 4 to 0.
    """
    return 0 if route == "star" else row & (row - 1)


def descendants(row: int, rows: int, route: str) -> range:
    """A row and all whose results pass through it."""
    if row == 0:
        return range(rows)
    lowest_set_bit = row & -row
    return range(row, min(rows, row + (1 if route == "star" else lowest_set_bit)))


def children(row: int, rows: int, route: str) -> list[int]:
    """The rows that send to a row, in the order in which it receives from them."""
    return [child for child in descendants(row, rows, route)[1:] if parent(child, route) == row]


def subtrees(lanes: range, all_lanes: int, most: int | None = None) -> list[range]:
    """A run of lanes as the fewest whole subtrees of the lanes' tree, none with more than `most` lanes.

    A subtree is 2^k lanes from a multiple of 2^k, cut off at the last lane.
    """
    found, start = [], lanes.start
    while start < lanes.stop:
        size = 1 << (all_lanes - 1).bit_length()  # the whole tree's, which is halved until it fits
        while start % size or min(start + size, all_lanes) > lanes.stop or size > (most or size):
            size //= 2
        found.append(range(start, min(start + size, all_lanes)))
        start += size
    return found


def are_siblings(left: range, right: range, all_lanes: int) -> bool:
    """Whether two neighbouring subtrees are the halves of a larger one."""
    size = len(left)
    return left.start % (2 * size) == 0 and right.stop == min(left.start + 2 * size, all_lanes)


def messages(grid: Grid, row: int, route: str, exact: bool) -> list[range]:
    """The lanes of each partial result that a row sends to its parent."""
    below = descendants(row, grid.rows, route)
    lanes = range(grid.lanes[below[0]].start, grid.lanes[below[-1]].stop)
    return [lanes] if exact else subtrees(lanes, grid.lanes[-1].stop)

"""The schedule of the sharded update: slices within a crew, and recursive halving and doubling between crews.

Each element is still summed along the lanes' tree. Rows only differ in which elements they take, so the bits are those
of the sequential run. A crew's first row speaks for it. With N crews it sends (N - 1) / N of a partial result while
halving, and as much again while doubling, where the master of a tree sends log2 N whole ones.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import (
    INBOX,
    Buffer,
    Keep,
    LaneTree,
    Meet,
    Merge,
    MergeSlices,
    Operation,
    ShareWeights,
    Span,
    Stack,
    Swap,
    Update,
)


class Held(NamedTuple):
    """The result of a subtree of lanes, and where it lies."""

    lanes: range
    buffer: Buffer


def total_buffer(grid: Grid, crew: range) -> Buffer:
    """Where a crew finds the result of all lanes: where that of its first lanes lay. A dedicated master has none."""
    return Buffer(int(len(crew) > 1 and not grid.lanes[crew[0]]), 0)


def schedules(tree: LaneTree, grid: Grid, crews: Sequence[range]) -> list[tuple[Operation, ...]]:
    operations: list[list[Operation]] = []
    crews_held = []
    for crew in crews:
        stacks = [Stack(tree) for _ in crew]
        operations += [[stack.compute(grid.lanes[row])] for row, stack in zip(crew, stacks, strict=True)]
        own = [
            Held(lanes, Buffer(member, slot))
            for member, stack in enumerate(stacks)
            for slot, lanes in enumerate(stack.held)
        ]
        held, levels = _merged(tree, own)
        crews_held.append(held)
        for member, row in enumerate(crew) if len(crew) > 1 else ():
            operations[row] += [Meet(crew), MergeSlices(levels, Span(member, len(crew))), Meet(crew)]

    between = _Between(tree, [crew[0] for crew in crews], crews_held, [total_buffer(grid, crew) for crew in crews])
    for crew, swaps in zip(crews, between.operations, strict=True):
        operations[crew[0]] += swaps
        for row in crew:
            operations[row] += _updating(tree, grid, crew, row, has_swapped=len(crews) > 1)
    return [tuple(each) for each in operations]


def _updating(tree: LaneTree, grid: Grid, crew: range, row: int, has_swapped: bool) -> list[Operation]:
    meeting: list[Operation] = [Meet(crew)] if len(crew) > 1 else []
    if tree.replicated:
        return [*(meeting if has_swapped else []), Update(len(crew)), *meeting]
    # No member may start its next lanes while another still reads its buffers.
    is_read = has_swapped or total_buffer(grid, crew).member > 0
    return [
        *([] if row else [Update()]),
        *(meeting if is_read else []),
        ShareWeights.along("tree", row, grid.rows),
    ]


def _merged(tree: LaneTree, held: Sequence[Held]) -> tuple[list[Held], tuple[tuple[Merge, ...], ...]]:
    """What is left of subtrees, in the order of their lanes, after all merges that they allow; and those, by level."""
    stack, buffers, heights = Stack(tree), list[Buffer](), list[int]()
    levels: list[list[Merge]] = []
    for lanes, buffer in held:
        buffers.append(buffer)
        heights.append(0)
        for _ in stack.push(lanes).merges:
            level = max(heights.pop(), heights.pop())
            heights.append(level + 1)
            levels += [[] for _ in range(len(levels), level + 1)]
            right = buffers.pop()
            levels[level].append(Merge(buffers[-1], right))
    return list(map(Held, stack.held, buffers)), tuple(map(tuple, levels))


class _Between:
    """The messages among the crews' first rows. Afterwards each has the whole result, or, unless the update is
    replicated, the master has."""

    def __init__(self, tree: LaneTree, rows: list[int], held: list[list[Held]], totals: list[Buffer]) -> None:
        self._tree, self._rows, self._held, self._totals = tree, rows, held, totals
        self._inboxes: list[Iterator[int]] = [count() for _ in rows]
        self._spans = [Span() for _ in rows]
        self.operations: list[list[Operation]] = [[] for _ in rows]

        # Halving takes a power of two. So the first few crews pair off, and the second of each pair hands all over.
        pairs = len(rows) - (1 << len(rows).bit_length() - 1)
        for first in range(0, 2 * pairs, 2):
            self._halve(first, first + 1, Span(), None)
        halvers = [*range(0, 2 * pairs, 2), *range(2 * pairs, len(rows))]
        rounds = [
            [(halvers[at], halvers[at + distance]) for at in range(len(halvers)) if not at & distance]
            for distance in (1 << level for level in range(len(halvers).bit_length() - 1))
        ]
        for partners in rounds:
            for lower, upper in partners:
                number, pieces = self._spans[lower]
                self._halve(lower, upper, Span(2 * number, 2 * pieces), Span(2 * number + 1, 2 * pieces))
        for crew in halvers:
            if (result := self._held[crew][0].buffer) != totals[crew]:
                self.operations[crew].append(Keep(result, self._spans[crew]))
        for level, partners in reversed(list(enumerate(rounds))):
            # On the way to the master, a crew that has sent its piece has no more to do.
            for lower, upper in partners if tree.replicated else partners[: 1 << level]:
                self._double(lower, upper)
        for first in range(0, 2 * pairs if tree.replicated else 0, 2):
            self.operations[first].append(Swap(rows[first + 1], sent=(totals[first],)))
            self.operations[first + 1].append(Swap(rows[first], received=(totals[first + 1],)))

    def _halve(self, lower: int, upper: int, lower_span: Span, upper_span: Span | None) -> None:
        """Each of two crews takes its span of the other's subtrees, and merges them with its own."""
        held, spans = {crew: self._held[crew] for crew in (lower, upper)}, {lower: lower_span, upper: upper_span}
        for crew, other in ((lower, upper), (upper, lower)):
            kept, given = spans[crew], spans[other]
            swap = Swap(self._rows[other], tuple(each.buffer for each in held[crew]) if given else (), given or Span())
            if kept:
                incoming = [Held(each.lanes, Buffer(INBOX, next(self._inboxes[crew]))) for each in held[other]]
                both = [*held[crew], *incoming] if crew == lower else [*incoming, *held[crew]]
                (self._held[crew], levels), self._spans[crew] = _merged(self._tree, both), kept
                received, merges = tuple(each.buffer for each in incoming), tuple(m for level in levels for m in level)
                swap = swap._replace(received=received, received_span=kept, merges=merges)
            self.operations[crew].append(swap)

    def _double(self, lower: int, upper: int) -> None:
        """The lower crew gets the upper one's span of the result and, if all need it whole, the reverse."""
        below, above, both_ways = self._spans[lower], self._spans[upper], self._tree.replicated
        ours, theirs = (self._totals[lower],), (self._totals[upper],)
        self.operations[lower].append(Swap(self._rows[upper], ours if both_ways else (), below, ours, above))
        self.operations[upper].append(Swap(self._rows[lower], theirs, above, theirs if both_ways else (), below))
        self._spans[lower] = self._spans[upper] = Span(below.number // 2, below.pieces // 2)

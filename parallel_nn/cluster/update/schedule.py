"""The operations of one step on one row of the grid. A strategy performs them, and the cost model prices them.

Partial results lie on a stack of buffers. A new one goes on top, and is merged into the one below for as long as the
two are the halves of a larger subtree of the lanes' tree. So every merge is one that the sequential run makes too.
"""

from __future__ import annotations

from typing import NamedTuple

from parallel_nn.cluster.comm import topology
from parallel_nn.models.plan import Plan


class LaneTree(NamedTuple):
    """All that a schedule needs of a `Plan`, whose fields of the same names these are."""

    lanes: int
    exact: bool
    together: int
    elementwise: bool = False
    replicated: bool = False

    @classmethod
    def of(cls, plan: Plan) -> LaneTree:
        return cls(plan.lanes, plan.exact, plan.together, plan.elementwise, plan.replicated)


class Partial(NamedTuple):
    """One partial result on its way onto the stack."""

    lanes: range
    slot: int
    """The buffer that it is written to."""
    merges: range
    """The slots that are then merged, in turn, each into the one below."""


class Compute(NamedTuple):
    """Work out the row's own lanes."""

    partials: tuple[Partial, ...]


class Source(NamedTuple):
    """The messages that another row posts to this one."""

    row: int
    partials: tuple[Partial, ...]


class Collect(NamedTuple):
    """Receive and merge the partial results of other rows, in this order."""

    sources: tuple[Source, ...]


class Post(NamedTuple):
    """Start to send the lowest buffers of the stack, without waiting for the receiver."""

    row: int
    buffers: int


class Update(NamedTuple):
    """Change the weights by the result of all lanes, together with the other members of a crew."""

    members: int = 1


class ShareWeights(NamedTuple):
    """Receive the new weights from `source`, unless it is None, and send them to each target, one after the other."""

    source: int | None
    targets: tuple[int, ...]

    @classmethod
    def along(cls, route: str, row: int, rows: int) -> ShareWeights:
        """The child with the most rows below it has the longest way to go, so it comes first."""
        return cls(topology.parent(row, route) if row else None, tuple(reversed(topology.children(row, rows, route))))


class Buffer(NamedTuple):
    """A slot of the stack of a crew's member, counted from the crew's first row."""

    member: int
    slot: int


INBOX = -1
"""In place of a member: the buffers in which a crew's first row takes other crews' messages."""


class Merge(NamedTuple):
    left: Buffer
    right: Buffer


class Span(NamedTuple):
    """Piece `number` of a buffer that is cut into that many equal `pieces`."""

    number: int = 0
    pieces: int = 1

    def of(self, size: int) -> slice:
        return slice(size * self.number // self.pieces, size * (self.number + 1) // self.pieces)


class Meet(NamedTuple):
    """Wait for all rows of a crew."""

    crew: range


class MergeSlices(NamedTuple):
    """Make all of a crew's merges, for this row's share of the elements. Those of one level are independent."""

    levels: tuple[tuple[Merge, ...], ...]
    span: Span


LONG_SWAP_BYTES = 2**12


class Swap(NamedTuple):
    """Send a span of some buffers to another row, take a span of others from it, and merge within that span."""

    row: int
    sent: tuple[Buffer, ...] = ()
    sent_span: Span = Span()
    received: tuple[Buffer, ...] = ()
    received_span: Span = Span()
    merges: tuple[Merge, ...] = ()

    def is_invited(self, partial_bytes: float) -> bool:
        """Whether a sender first waits for word that its receiver is ready.

        A long message that left early would take the receiver's link from the swap that it is still busy with.
        """
        shares = len(self.sent) / self.sent_span.pieces, len(self.received) / self.received_span.pieces
        return max(shares) * partial_bytes >= LONG_SWAP_BYTES


class Keep(NamedTuple):
    """Copy a span of the result of all lanes into the buffer in which the crew expects it."""

    source: Buffer
    span: Span


Operation = Compute | Collect | Post | Update | ShareWeights | Meet | MergeSlices | Swap | Keep


class Stack:
    """Works out the slots and merges of partial results that come in the order of their lanes."""

    def __init__(self, tree: LaneTree) -> None:
        self._tree = tree
        self.held: list[range] = []
        """The lanes in each buffer, from the bottom."""

    def compute(self, lanes: range) -> Compute:
        """Put a row's own lanes on the stack, in the groups that the model takes at once."""
        tree = self._tree
        groups = [lanes] if tree.exact and lanes else topology.subtrees(lanes, tree.lanes, tree.together)
        return Compute(tuple(map(self.push, groups)))

    def push(self, lanes: range) -> Partial:
        held, slot, top = self.held, len(self.held), lanes
        while held and (self._tree.exact or topology.are_siblings(held[-1], top, self._tree.lanes)):
            top = range(held.pop().start, top.stop)
        merges = range(slot, len(held), -1)
        held.append(top)
        return Partial(lanes, slot, merges)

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

    @classmethod
    def of(cls, plan: Plan) -> LaneTree:
        return cls(plan.lanes, plan.exact, plan.together)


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
    """Change the weights by the result of all lanes."""


class ShareWeights(NamedTuple):
    """Receive the new weights from `source`, unless it is None, and send them to each target, one after the other."""

    source: int | None
    targets: tuple[int, ...]


Operation = Compute | Collect | Post | Update | ShareWeights


class Stack:
    """Works out the slots and merges of partial results that come in the order of their lanes."""

    def __init__(self, tree: LaneTree) -> None:
        self._tree = tree
        self.held: list[range] = []
        """The lanes in each buffer, from the bottom."""

    def push(self, lanes: range) -> Partial:
        held, slot, top = self.held, len(self.held), lanes
        while held and (self._tree.exact or topology.are_siblings(held[-1], top, self._tree.lanes)):
            top = range(held.pop().start, top.stop)
        merges = range(slot, len(held), -1)
        held.append(top)
        return Partial(lanes, slot, merges)

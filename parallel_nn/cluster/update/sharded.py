"""The sharded strategy: every rank sums a slice of the partial results, and a node's ranks share the update."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.cluster.comm import shared_memory, topology
from parallel_nn.cluster.comm.shared_memory import SharedWindow
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update import halving
from parallel_nn.cluster.update.on_master import TreeUpdate
from parallel_nn.cluster.update.schedule import INBOX, Buffer, Keep, LaneTree, Meet, Merge, MergeSlices, Operation, Swap
from parallel_nn.kernels.simd.memory import LINE, aligned
from parallel_nn.models.model import Batch, Trainable
from parallel_nn.models.patterns import Array


class ShardedUpdate(TreeUpdate):
    """`halving` has the schedule. Partial results that cannot be cut into slices go along the tree instead."""

    def __init__(self, team: Team, model: Trainable, grid: Grid) -> None:
        self._window: SharedWindow | None = None
        self._crews: Sequence[range] = ()
        if _is_sharded(LaneTree.of(model.plan), grid):
            self._form_crews(team, model, grid)
        super().__init__(team, model, grid)

    def _form_crews(self, team: Team, model: Trainable, grid: Grid) -> None:
        """The ranks of a node that has no room for a window each stay by themselves, and use messages."""
        plan, nodes = model.plan, team.find_nodes()
        crew = next((crew for crew in topology.crews(grid, nodes) if team.rank in crew), range(0))
        size = 0
        if len(crew) > 1:
            specs = [model.partial_spec(step) for step in range(plan.gathers, 1 if plan.shuffled else plan.steps)]
            largest = max((math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in specs), default=0)
            # Lanes may move between ranks, and any run of them has at most this many subtrees on the stack at once.
            self._stacks_shape = len(crew), 1 if plan.exact else 2 * plan.lanes.bit_length(), largest + -largest % LINE
            size = math.prod(self._stacks_shape) + model.crew_bytes()
        roomy = team.broadcast(team.gather(not size or shared_memory.has_room(size)))
        cramped = {node for node, has_room in zip(nodes, roomy, strict=True) if not has_room}
        self._crews = topology.crews(grid, [(node, rank * (node in cramped)) for rank, node in enumerate(nodes)])
        if size and crew in self._crews:
            self._window = SharedWindow(team, crew, size)
            self._stacks = self._window.room(math.prod(self._stacks_shape)).reshape(self._stacks_shape)
            model.join(self._window)
            self._window.meet()

    def close(self) -> None:
        super().close()
        if self._window:
            self._window.free()

    @classmethod
    def schedules(cls, tree: LaneTree, grid: Grid, crews: Sequence[range]) -> list[tuple[Operation, ...]]:
        return (halving.schedules if _is_sharded(tree, grid) else super().schedules)(tree, grid, crews)

    def _operations(self, row: int) -> tuple[Operation, ...]:
        if not self._crews:
            return super()._operations(row)
        self._crew = next(crew for crew in self._crews if row in crew)
        self._own = halving.schedules(LaneTree.of(self._model.plan), self._grid, self._crews)[row]
        return self._own

    def _performers(self) -> dict[type, Callable[[Any, Batch], None]]:
        return super()._performers() | {
            Meet: self._meet,
            MergeSlices: self._merge_slices,
            Swap: self._swap,
            Keep: self._keep,
        }

    def _make_buffers(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._size, self._dtype = math.prod(shape), dtype
        self._inbox: dict[int, Array] = {}
        if not self._window:
            return super()._make_buffers(shape, dtype)
        self._common = self._stacks[:, :, : self._size * np.dtype(dtype).itemsize].view(dtype)
        self.buffers = [values.reshape(shape) for values in self._common[self._window.place]]
        self._total = self._common[halving.total_buffer(self._grid, self._crew)].reshape(shape)
        (slices,) = (operation for operation in self._own if isinstance(operation, MergeSlices))
        own = self._common[:, :, slices.span.of(self._size)]
        self._slice_pairs = [pair for level in slices.levels for pair in _pairs(own, level)]
        return None

    def _flat(self, buffer: Buffer) -> Array:
        if buffer.member != INBOX:
            return self._common[buffer] if self._window else self.buffers[buffer.slot].reshape(-1)
        if buffer.slot not in self._inbox:  # only the span that is received is ever touched, and takes memory
            self._inbox[buffer.slot] = aligned((self._size,), self._dtype)
        return self._inbox[buffer.slot]

    def _meet(self, operation: Meet, batch: Batch) -> None:
        assert self._window
        self._window.meet()

    def _merge_slices(self, operation: MergeSlices, batch: Batch) -> None:
        for left, right in self._slice_pairs:
            self._model.merge(left, right, batch.step)

    def _swap(self, operation: Swap, batch: Batch) -> None:
        link, other = self._team.link, self._rank(operation.row)
        sent, received = operation.sent_span.of(self._size), operation.received_span.of(self._size)
        if operation.is_invited(self._total.nbytes):
            if operation.received:
                link.invite(other)
            if operation.sent:
                link.await_invitation(other)
        for buffer in operation.sent:
            link.post(other, self._flat(buffer)[sent])
        for buffer in operation.received:
            link.receive(other, self._flat(buffer)[received])
        link.settle()
        for left, right in operation.merges:
            self._model.merge(self._flat(left)[received], self._flat(right)[received], batch.step)

    def _keep(self, operation: Keep, batch: Batch) -> None:
        span = operation.span.of(self._size)
        self._total.reshape(-1)[span] = self._flat(operation.source)[span]


def _is_sharded(tree: LaneTree, grid: Grid) -> bool:
    return tree.elementwise and grid.rows > 1


def _pairs(stacks: Array, level: Sequence[Merge]) -> list[tuple[Array, Array]]:
    """The operands of a level's merges in `stacks` (members, slots, elements).

    Where the members' lanes are subtrees of one size, the merges are evenly spaced, and one pair of views does all.
    """
    sides = list(zip(*level, strict=True))
    strides = {(later.member - one.member, later.slot - one.slot) for side in sides for one, later in pairwise(side)}
    if len(strides) != 1 or next(iter(strides))[1]:
        return [(stacks[left], stacks[right]) for left, right in level]
    ((step, _),) = strides
    left, right = (stacks[side[0].member : side[-1].member + 1 : step, side[0].slot] for side in sides)
    return [(left, right)]

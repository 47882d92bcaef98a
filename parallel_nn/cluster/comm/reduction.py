"""Partial results up the lanes' tree to the master, and weights back down."""

from time import perf_counter
from typing import Any

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.model import Batch, Model
from parallel_nn.models.patterns import Array


class Reduction:
    """One rank's part in the reduction within its column of the grid.

    Subtrees come in lane order, first this rank's own and then its children's. Each goes on a stack, where two halves
    of a larger subtree are merged at once. So every merge is the same one that the sequential run makes.
    """

    def __init__(self, team: Team, model: Model, grid: Grid, route: str) -> None:
        self._team, self._model = team, model
        row, column = divmod(team.rank, grid.columns)
        children = topology.children(row, grid.rows, route)
        self._children = [grid.rank(child, column) for child in children]
        self._parent = grid.rank(topology.parent(row, route), column) if row else None
        own = grid.lanes[row]
        leaves = [own] if model.plan.exact and own else topology.subtrees(own, model.plan.lanes, model.plan.together)
        sources: list[tuple[range, int | None]] = [(lanes, None) for lanes in leaves]
        for child, rank in zip(children, self._children, strict=True):
            sources += [(lanes, rank) for lanes in topology.messages(grid, child, route, model.plan.exact)]
        self._plan, self._left_over = self._merges(sources)
        self._layout: Any = None
        self._stack: list[Array] = []
        self.busy = 0.0
        """Seconds spent on this rank's own lanes."""

    @property
    def is_root(self) -> bool:
        return self._parent is None

    def reduce(self, batch: Batch) -> Array:
        """All lanes' result, on the root. Other ranks pass on what they have."""
        model, stack = self._model, self._buffers(batch.step)
        if batch.lanes:
            model.begin(batch)
        for lanes, sender, depth, merges in self._plan:
            if sender is None:
                began = perf_counter()
                model.partial(batch if lanes == batch.lanes else batch.part(lanes.start, len(lanes)), stack[depth])
                self.busy += perf_counter() - began
            else:
                self._team.link.receive(sender, stack[depth])
            for right in merges:
                model.merge(stack[right - 1], stack[right], batch.step)
        if self._parent is not None:
            for partial in stack[: self._left_over]:
                self._team.link.post(self._parent, partial)
        return stack[0]

    def share(self, arrays: list[Array]) -> None:
        """Copy the root's arrays into every other rank's."""
        for values in arrays:
            if self._parent is not None:
                self._team.link.receive(self._parent, values)
            for child in reversed(self._children):
                self._team.link.send(child, values)
        if self._parent is not None:
            self._team.link.settle()

    def _merges(self, sources: list[tuple[range, int | None]]) -> tuple[list[tuple[range, Any, int, range]], int]:
        """For each subtree, its place on the stack and the merges that follow; and the stack's final height."""
        plan, model = [], self._model
        stack: list[range] = []
        for lanes, sender in sources:
            depth, top = len(stack), lanes
            while stack and (model.plan.exact or topology.are_siblings(stack[-1], top, model.plan.lanes)):
                top = range(stack.pop().start, top.stop)
            plan.append((lanes, sender, depth, range(depth, len(stack), -1)))
            stack.append(top)
        return plan, len(stack)

    def _buffers(self, step: int) -> list[Array]:
        if (layout := self._model.layout(step)) != self._layout:
            self._stack.clear()
            self._stack += [aligned(*layout) for _ in range(1 + max(depth for _, _, depth, _ in self._plan))]
            self._layout = layout
        return self._stack

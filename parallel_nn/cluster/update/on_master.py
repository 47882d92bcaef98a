"""The master-slave strategies: partial results go up to the master, it updates, and the weights come back down."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, ClassVar

from numpy.typing import DTypeLike

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import (
    Collect,
    Compute,
    LaneTree,
    Operation,
    Partial,
    Post,
    ShareWeights,
    Source,
    Stack,
    Update,
)
from parallel_nn.cluster.update.strategy import UpdateStrategy
from parallel_nn.errors import ForeseenError
from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array


class UpdateOnMaster(UpdateStrategy):
    """A row takes its own lanes and then its children's, as the lanes are ordered, and posts all to its parent."""

    route: ClassVar[str]
    """Who is whose parent, as `topology.parent` has it."""

    def follow(self, grid: Grid) -> None:
        self._grid, (row, self._column) = grid, divmod(self._team.rank, grid.columns)
        operations, performers = self._operations(row), self._performers()
        self._program = [(performers[type(operation)], operation) for operation in operations]
        self._slots = 1 + max((partial.slot for operation in operations for partial in _partials(operation)), default=0)
        self._spec: object = None
        self.buffers: list[Array] = []
        """The stack of partial results. On the master, the first ends up with the result of all lanes."""

    def _operations(self, row: int) -> tuple[Operation, ...]:
        return self.schedule(LaneTree.of(self._model.plan), self._grid, row)

    def _performers(self) -> dict[type, Callable[[Any, Batch], None]]:
        return {
            Compute: self.compute,
            Collect: self._collect,
            Post: self._post,
            Update: self._update,
            ShareWeights: self._share_weights,
        }

    @classmethod
    def schedules(cls, tree: LaneTree, grid: Grid, crews: Sequence[range]) -> list[tuple[Operation, ...]]:
        return [cls.schedule(tree, grid, row) for row in range(grid.rows)]

    @classmethod
    def schedule(cls, tree: LaneTree, grid: Grid, row: int) -> tuple[Operation, ...]:
        stack, children = Stack(tree), topology.children(row, grid.rows, cls.route)
        compute = stack.compute(grid.lanes[row])
        sources = tuple(
            Source(child, tuple(map(stack.push, topology.messages(grid, child, cls.route, tree.exact))))
            for child in children
        )
        targets = tuple(reversed(children))  # the child with the most rows below it has the longest way to go
        if grid.rows == 1:
            return compute, Update()
        if row == 0:
            return compute, Collect(sources), Update(), ShareWeights(None, targets)
        parent = topology.parent(row, cls.route)
        return compute, Collect(sources), Post(parent, len(stack.held)), ShareWeights(parent, targets)

    def step(self, batch: Batch) -> None:
        for perform, operation in self._program:
            perform(operation, batch)

    def compute(self, operation: Compute, batch: Batch) -> None:
        model, buffers = self._model, self._buffers_for(batch.step)
        if batch.lanes:
            model.begin(batch)
        for lanes, slot, merges in operation.partials:
            began = perf_counter()
            model.partial(batch if lanes == batch.lanes else batch.part(lanes.start, len(lanes)), buffers[slot])
            self.busy += perf_counter() - began
            for upper in merges:
                model.merge(buffers[upper - 1], buffers[upper], batch.step)

    def _collect(self, operation: Collect, batch: Batch) -> None:
        buffers = self.buffers
        for row, partials in operation.sources:
            for _, slot, merges in partials:
                self._team.link.receive(self._rank(row), buffers[slot])
                for upper in merges:
                    self._model.merge(buffers[upper - 1], buffers[upper], batch.step)

    def _post(self, operation: Post, batch: Batch) -> None:
        for buffer in self.buffers[: operation.buffers]:
            self._team.link.post(self._rank(operation.row), buffer)

    def _update(self, operation: Update, batch: Batch) -> None:
        if self.error is None:
            try:
                self._model.update(self._total, batch.step)
            except ForeseenError as error:
                self.error = error

    def _share_weights(self, operation: ShareWeights, batch: Batch) -> None:
        link, (source, targets) = self._team.link, operation
        for values in self._model.shared(batch.step):
            if source is not None:
                link.receive(self._rank(source), values)
            for row in targets:
                link.send(self._rank(row), values)
        if source is not None:
            link.settle()  # the posted buffers are written again in the next step

    def _rank(self, row: int) -> int:
        return self._grid.rank(row, self._column)

    def _buffers_for(self, step: int) -> list[Array]:
        if (spec := self._model.partial_spec(step)) != self._spec:
            self._make_buffers(*spec)
            self._spec = spec
        return self.buffers

    def _make_buffers(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.buffers.clear()  # the old ones go before the new ones come
        vars(self).pop("_total", None)
        self.buffers += [aligned(shape, dtype) for _ in range(self._slots)]
        self._total = self.buffers[0]


class TreeUpdate(UpdateOnMaster):
    """Along a binomial tree: log2(rows) hops each way."""

    route = "tree"


class StarUpdate(UpdateOnMaster):
    """Every slave sends to the master, which answers each in turn."""

    route = "star"


def _partials(operation: Operation) -> list[Partial]:
    """Those that an operation puts on the stack."""
    if isinstance(operation, Collect):
        return [partial for source in operation.sources for partial in source.partials]
    return list(operation.partials) if isinstance(operation, Compute) else []

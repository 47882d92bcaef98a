"""The master-slave strategies: partial results go up to the master, it updates, and the weights come back down."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.team import Team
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
from parallel_nn.models.model import Batch, Trainable
from parallel_nn.models.patterns import Array, Arrays


class UpdateOnMaster(UpdateStrategy):
    """A row takes its own lanes and then its children's, as the lanes are ordered, and posts all to its parent."""

    route: ClassVar[str]
    """Who is whose parent, as `topology.parent` has it."""

    def __init__(self, team: Team, model: Trainable, grid: Grid) -> None:
        self._program: list[tuple[Callable[[Any, Batch], None], Operation]] = []
        super().__init__(team, model, grid)

    def follow(self, grid: Grid) -> None:
        self._grid, (row, self._column) = grid, divmod(self._team.rank, grid.columns)
        operations, performers = self._operations(row), self._performers()
        self._program = [(performers[type(operation)], operation) for operation in operations]
        self._slots = 1 + max((partial.slot for operation in operations for partial in _partials(operation)), default=0)
        self._spec: object = None
        self.buffers: list[Array] = []
        """The stack of partial results. On the master, the first ends up with the result of all lanes."""

    def close(self) -> None:
        self._program.clear()  # its bound methods would keep the buffers and the model until garbage is collected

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
        sharing = ShareWeights.along(cls.route, row, grid.rows)
        if grid.rows == 1:
            return compute, Update()
        if row == 0:
            return compute, Collect(sources), Update(), sharing
        return compute, Collect(sources), Post(topology.parent(row, cls.route), len(stack.held)), sharing

    def step(self, batch: Batch) -> None:
        if self._model.plan.gathers_in(batch.step):
            return self._gather(batch)
        for perform, operation in self._program:
            perform(operation, batch)
        return None

    def _gather(self, batch: Batch) -> None:
        """Rows are not summed, so each crosses the master's link once by any route. They take the direct one."""
        row, rows = self._team.rank // self._grid.columns, self._grid.rows
        if rows == 1:
            return self._learn(self._model.keep, self._model.rows(batch))
        own = np.sort(batch.numbers), self._model.rows(batch)
        if row:
            self._team.link.send_object(self._rank(0), own)
        else:
            self._learn(self._model.keep, self._all_rows(own))
        return self._share_weights(ShareWeights.along(self.route, row, rows), batch)

    def _all_rows(self, own: tuple[Array, Arrays]) -> Arrays:
        """The master's rows and the slaves', each at the place of its pattern's number."""
        count, link = self._model.plan.patterns, self._team.link
        whole = {name: np.empty((count, *values.shape[1:]), values.dtype) for name, values in own[1].items()}
        for row in range(self._grid.rows):
            numbers, share = link.receive_object(self._rank(row)) if row else own
            for name, values in share.items():
                whole[name][numbers] = values
        return whole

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
        self._learn(self._model.update, self._total, batch.step)

    def _learn(self, update: Callable[..., None], *arguments: Any) -> None:
        if self.error is None:
            try:
                update(*arguments)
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

"""The training loop, which is the same on the master, on a slave and in the sequential run.

Ranks run a stretch of steps on their own. Then each sends the master its status, and gets the orders for the next.
"""

from __future__ import annotations

import platform
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Protocol

from parallel_nn import kernels
from parallel_nn.cluster.comm.exchange import RowExchange
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.train import checkpoint, scatter
from parallel_nn.cluster.train.lanes import BatchSchedule, LaneAssignment
from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.errors import ForeseenError, Stopped
from parallel_nn.models.exchange import Alone
from parallel_nn.models.model import Trainable
from parallel_nn.models.patterns import Arrays, Patterns

STRETCH_SECONDS = 0.05
"""Steps shorter than this run several to a stretch, since conferring after each would show in their time."""


@dataclass(frozen=True)
class Status:
    """What a rank tells the master between two stretches of steps. Times are in seconds since training began."""

    host: str
    setup: float
    compute: float
    communication: float
    waiting: float
    bytes_sent: int
    busy: float
    """The part of `compute` that went into the rank's own lanes since the last status."""
    stop: bool
    error: ForeseenError | None


@dataclass(frozen=True)
class Orders:
    """The master's answer."""

    steps: range
    """The next stretch; an empty one ends the training."""
    save: bool = False
    lanes: tuple[range, ...] | None = None
    """The rows' new runs of lanes."""


class Master(Protocol):
    """The master's side of the loop, which `coordinator.Coordinator` is."""

    patterns: Patterns

    def first_state(self) -> Arrays: ...

    def decide(self, statuses: list[Status], grid: Grid) -> Orders: ...

    def save(self, grid: Grid) -> None: ...


def train(team: Team, model: Trainable, grid: Grid, strategy: str, master: Master | None = None) -> Stopped | None:
    """Run on every rank; only rank 0 has a `master`. Returns the reason if it was given up before it began."""
    began = perf_counter()
    if stopped := _load_kernels(team, model.plan.kernel_modules if team.rank < grid.size else ()):
        return stopped
    worker = Worker(team, model, grid, strategy, master)
    worker.start_clock(began)
    while True:
        statuses = team.gather(worker.status())
        orders: Orders = team.broadcast(master.decide(statuses, worker.grid) if master else None)
        if orders.save:
            worker.save()
        if not orders.steps:
            return None
        if orders.lanes:
            worker.take_lanes(replace(grid, lanes=orders.lanes))
        worker.run(orders.steps)


def _load_kernels(team: Team, modules: tuple[str, ...]) -> Stopped | None:
    """Load, or compile, on all ranks at once. If a stop signal made any rank give up, all learn of it."""
    stopped = None
    try:
        # Neighbours start from opposite ends, so that the first time each compiles half and loads the rest.
        for module in reversed(modules) if team.rank % 2 else modules:
            getattr(kernels, module)
    except Stopped as error:
        stopped = error
    return team.broadcast(next(filter(None, team.gather(stopped)), None))


class Worker:
    """One rank's lanes and parts of the model. A rank beyond the grid has neither."""

    def __init__(self, team: Team, model: Trainable, grid: Grid, strategy: str, master: Master | None) -> None:
        self._team, self._model, self._strategy, self._master = team, model, STRATEGIES[strategy], master
        self._has_work, self._row = team.rank < grid.size, team.rank // grid.columns
        self.grid = grid
        if self._has_work:
            exchange = RowExchange(team, grid) if grid.columns > 1 else Alone(model.plan.parts)
            # No name is bound to the state, so that the model may free each array once it has its own copy.
            model.start(checkpoint.scatter_state(team, model, grid, master.first_state() if master else None), exchange)
        self._share: Patterns | None = None
        self.take_lanes(grid)

    def start_clock(self, setup_began: float) -> None:
        """Wait for all ranks, so that their clocks start together."""
        self._team.gather(None)
        self._team.broadcast()
        self._began, self._earlier_traffic = perf_counter(), self._team.traffic()
        self._setup = self._began - setup_began

    def run(self, steps: range) -> None:
        for step in steps if self._has_work else ():
            self._update.step(self._batches.batch(step))

    def take_lanes(self, grid: Grid) -> None:
        """Hand out, or take, the patterns of every row whose lanes are new."""
        team, model = self._team, self._model
        is_new = [self._share is None or new != old for new, old in zip(grid.lanes, self.grid.lanes, strict=True)]
        self.grid = grid
        if not self._has_work:
            return
        own, assignment = grid.lanes[self._row], LaneAssignment(model)
        numbers = assignment.numbers(own)
        if self._master:
            patterns = self._master.patterns
            for rank in range(1, grid.size):
                if is_new[row := rank // grid.columns]:
                    scatter.send_share(team, rank, patterns.select(assignment.numbers(grid.lanes[row])))
            self._share = patterns.select(numbers)
        elif is_new[self._row]:
            self._share = None
            vars(self).pop("_batches", None)  # the old share goes before the new one comes
            self._share = scatter.receive_share(team)
        assert self._share is not None
        self._batches = BatchSchedule(model, own, self._share, numbers)
        self._update = self._strategy(team, model, grid)

    def save(self) -> None:
        if self._master:
            self._master.save(self.grid)
        elif self._row == 0:
            checkpoint.send_state(self._team, self._model)

    def status(self) -> Status:
        now, earlier = self._team.traffic(), self._earlier_traffic
        communication, waiting = now.communication - earlier.communication, now.waiting - earlier.waiting
        busy, error = 0.0, None
        if self._has_work:
            busy, error, self._update.busy = self._update.busy, self._update.error, 0.0
        return Status(
            host=platform.node(),
            setup=self._setup,
            compute=perf_counter() - self._began - communication - waiting,
            communication=communication,
            waiting=waiting,
            bytes_sent=now.bytes_sent - earlier.bytes_sent,
            busy=busy,
            stop=self._team.stop.asked,
            error=error,
        )

"""The training loop, which is the same on the master, on a slave and in the sequential run."""

from __future__ import annotations

import platform
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Protocol

import numpy as np

from parallel_nn import kernels
from parallel_nn.cluster.comm.exchange import RowExchange
from parallel_nn.cluster.comm.reduction import Reduction
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.train import checkpoint, lanes, scatter
from parallel_nn.errors import ForeseenError
from parallel_nn.models.exchange import Alone
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Arrays, Patterns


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


class Director(Protocol):
    """The master's side of the loop."""

    patterns: Patterns

    def first_state(self) -> Arrays: ...

    def decide(self, statuses: list[Status], grid: Grid) -> Orders: ...

    def save(self, grid: Grid) -> None: ...


def train(team: Team, model: Model, grid: Grid, route: str, director: Director | None = None) -> None:
    """Run on every rank; the master brings the director."""
    worker = Worker(team, model, grid, route, director)
    while True:
        statuses = team.gather(worker.status())
        orders: Orders = team.broadcast(director.decide(statuses, worker.grid) if director else None)
        if orders.save:
            worker.save()
        if not orders.steps:
            return
        if orders.lanes:
            worker.take_lanes(replace(grid, lanes=orders.lanes))
        worker.run(orders.steps)


class Worker:
    """One rank's lanes and parts of the model. A rank beyond the grid has neither."""

    def __init__(self, team: Team, model: Model, grid: Grid, route: str, director: Director | None) -> None:
        began = perf_counter()
        self._team, self._model, self._route, self._director = team, model, route, director
        self._working, self._row = team.rank < grid.size, team.rank // grid.columns
        self._error: ForeseenError | None = None
        self.grid = grid
        if self._working:
            # Neighbours start from opposite ends, so that the first time each compiles half and loads the rest.
            for module in model.plan.kernel_modules[:: -1 if team.rank % 2 else 1]:
                getattr(kernels, module)
            exchange = RowExchange(team, grid) if grid.columns > 1 else Alone(model.plan.parts)
            model.start(
                checkpoint.scatter_state(team, model, grid, director.first_state() if director else None), exchange
            )
        self._share: Patterns | None = None
        self.take_lanes(grid)
        team.gather(None)
        team.broadcast()  # the clocks start together
        self._began, self._before = perf_counter(), team.traffic()
        self._setup = self._began - began

    def run(self, steps: range) -> None:
        model = self._model
        for step in steps if self._working else ():
            total = self._reduction.reduce(self._schedule.batch(step))
            if self._reduction.is_root and not self._error:
                try:
                    model.update(total, step)
                except ForeseenError as error:  # it waits for the next status, where all ranks can stop together
                    self._error = error
            self._reduction.share(model.shared(step))

    def take_lanes(self, grid: Grid) -> None:
        """Hand out, or take, the patterns of every row whose lanes are new."""
        team, model = self._team, self._model
        changed = [self._share is None or new != old for new, old in zip(grid.lanes, self.grid.lanes, strict=True)]
        self.grid = grid
        if not self._working:
            return
        own, deal = grid.lanes[self._row], lanes.Deal(model)
        numbers = deal.numbers(own)
        if self._director:
            for rank in range(1, grid.size):
                if changed[row := rank // grid.columns]:
                    scatter.send_share(team, rank, self._director.patterns.select(deal.numbers(grid.lanes[row])))
            self._share = self._director.patterns.select(numbers)
        elif changed[self._row]:
            self._share = None
            vars(self).pop("_schedule", None)  # the old share goes before the new one comes
            self._share = scatter.receive_share(team)
        assert self._share is not None
        self._schedule = lanes.Schedule(model, own, self._share, numbers)
        self._reduction = Reduction(team, model, grid, self._route)

    def save(self) -> None:
        if self._director:
            self._director.save(self.grid)
        elif self._row == 0:
            checkpoint.send_state(self._team, self._model)

    def status(self) -> Status:
        communication, waiting, sent = np.subtract(self._team.traffic(), self._before).tolist()
        compute = perf_counter() - self._began - communication - waiting
        busy = 0.0
        if self._working:
            busy, self._reduction.busy = self._reduction.busy, 0.0
        times = self._setup, compute, communication, waiting
        return Status(platform.node(), *times, int(sent), busy, self._team.stop.asked, self._error)

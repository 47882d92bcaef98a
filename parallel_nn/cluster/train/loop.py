"""The training loop, which is the same on the master, on a slave and in the sequential run.

Ranks run a stretch of steps on their own. Then each sends the master its status, and gets the orders for the next.
"""

from __future__ import annotations

import platform
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple, Protocol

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

COMPILING_RANKS = 2
STRETCH_SECONDS = 0.05
"""Steps shorter than this run several to a stretch, since conferring after each would show in their time."""


class Status(NamedTuple):
    """What a rank tells the master between two stretches of steps. Times are in seconds since training began.

    It travels as a row of numbers. On the master, each member is an array with a value for each rank.
    """

    setup: Any
    compute: Any
    communication: Any
    waiting: Any
    bytes_sent: Any
    busy: Any
    """The part of `compute` that went into the rank's own lanes since the last status."""
    stop: Any
    failed: Any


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
    hosts: list[str]
    """Each rank's. The loop fills this in."""

    def first_state(self) -> Arrays: ...

    def decide(self, statuses: Status, grid: Grid) -> Orders: ...

    def save(self, grid: Grid) -> None: ...


def train(
    team: Team, model: Trainable, grid: Grid, strategy: str, master: Master | None = None
) -> ForeseenError | None:
    """Run on every rank; only rank 0 has a `master`. Returns any rank's error, or the reason for giving up."""
    began, hosts = perf_counter(), team.broadcast(team.gather(platform.node()))
    if stopped := load_kernels(team, model.plan.kernel_modules if team.rank < grid.size else (), hosts):
        return stopped
    if master:
        master.hosts = hosts
    worker = Worker(team, model, grid, strategy, master)
    worker.start_clock(began)
    while True:
        statuses = Status(*team.gather_rows(worker.status()).T)
        orders: Orders = team.broadcast(master.decide(statuses, worker.grid) if master else None)
        if orders.save:
            worker.save()
        if not orders.steps:
            return worker.finish()
        if orders.lanes:
            worker.move_lanes(replace(grid, lanes=orders.lanes))
        worker.run(orders.steps)


def load_kernels(team: Team, modules: tuple[str, ...], hosts: list[str]) -> Stopped | None:
    """Load the kernels, and compile them once a host if need be. If a signal made any rank give up, all learn of it.

    A host's first two ranks start from opposite ends, so each compiles half and loads the rest. The others come after.
    """
    place = hosts[: team.rank].count(hosts[team.rank])
    for is_its_turn in (place < COMPILING_RANKS, True):
        stopped = None
        try:
            for module in (
                (reversed(modules) if place % 2 else modules) if is_its_turn else ["compiler"][: len(modules)]
            ):
                getattr(kernels, module)
        except Stopped as error:
            stopped = error
        if stopped := team.broadcast(next(filter(None, team.gather(stopped)), None)):
            return stopped
    return None


class Worker:
    """One rank's lanes and parts of the model. A rank beyond the grid has neither."""

    def __init__(self, team: Team, model: Trainable, grid: Grid, strategy: str, master: Master | None) -> None:
        self._team, self._model, self._master = team, model, master
        self._has_work, self._row = team.rank < grid.size, team.rank // grid.columns
        self.grid = grid
        if self._has_work:
            exchange = RowExchange(team, grid) if grid.columns > 1 else Alone(model.plan.parts)
            # No name is bound to the state, so that the model may free each array once it has its own copy.
            model.start(checkpoint.scatter_state(team, model, grid, master.first_state() if master else None), exchange)
        self._update = STRATEGIES[strategy](team, model, grid)
        lanes = [grid.lanes[rank // grid.columns] for rank in range(grid.size)]
        relayed = team.broadcast(scatter.relayed_ranks(master.patterns, lanes) if master else None)
        if self._has_work:
            assignment, own = LaneAssignment(model), lanes[team.rank]
            share = scatter.scatter_shares(team, master.patterns if master else None, assignment, lanes, relayed)
            self._batches = BatchSchedule(model, own, share, assignment.numbers(own))

    def start_clock(self, setup_began: float) -> None:
        """Wait for all ranks, so that their clocks start together."""
        self._team.gather(None)
        self._team.broadcast()
        self._began, self._earlier_traffic = perf_counter(), self._team.traffic()
        self._setup = self._began - setup_began

    def run(self, steps: range) -> None:
        for step in steps if self._has_work else ():
            self._update.step(self._batches.batch(step))

    def move_lanes(self, grid: Grid) -> None:
        """Hand out, or take, the patterns of every row whose lanes are new. Only a grid of one column moves any."""
        team, model = self._team, self._model
        changed = [row for row, lanes in enumerate(grid.lanes) if lanes != self.grid.lanes[row]]
        self.grid = grid
        if not self._has_work:
            return
        self._update.follow(grid)
        own, assignment = grid.lanes[self._row], LaneAssignment(model)
        if self._master:
            patterns = self._master.patterns
            for row in filter(None, changed):
                scatter.send_share(team, row, patterns.select(assignment.numbers(grid.lanes[row])))
            share = patterns.select(assignment.numbers(own))
        elif self._row in changed:
            del self._batches  # the old share goes before the new one comes
            share = scatter.receive_share(team)
        else:
            return
        self._batches = BatchSchedule(model, own, share, assignment.numbers(own))

    def finish(self) -> ForeseenError | None:
        """On all ranks at once. The master gets the first error that any had."""
        self._update.close()
        return next(filter(None, self._team.gather(self._update.error)), None)

    def save(self) -> None:
        if self._master:
            self._master.save(self.grid)
        elif self._row == 0:
            checkpoint.send_state(self._team, self._model)

    def status(self) -> Status:
        now, earlier = self._team.traffic(), self._earlier_traffic
        communication, waiting = now.communication - earlier.communication, now.waiting - earlier.waiting
        busy, self._update.busy = self._update.busy, 0.0
        return Status(
            setup=self._setup,
            compute=perf_counter() - self._began - communication - waiting,
            communication=communication,
            waiting=waiting,
            bytes_sent=now.bytes_sent - earlier.bytes_sent,
            busy=busy,
            stop=self._team.stop.asked,
            failed=self._update.error is not None,
        )

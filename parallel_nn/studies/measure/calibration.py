"""Timing a rank's compute with no messages: the model's own kernels, on the lanes and parts that a rank would hold."""

import copy
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from timeit import timeit
from typing import NamedTuple

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.train import checkpoint
from parallel_nn.cluster.train.lanes import BatchSchedule, LaneAssignment
from parallel_nn.cluster.update.on_master import TreeUpdate
from parallel_nn.cluster.update.schedule import Compute, LaneTree
from parallel_nn.cost_model.hardware import ComputeSamples
from parallel_nn.cost_model.workload import Workload
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays, Patterns

SHARE_SECONDS = 0.12
"""The nominal time for which each share is timed."""
BURSTS = 5
MERGE_TRIALS = 5
"""For a model with batches, whose merges are all alike."""


class SilentExchange:
    """An `Exchange` whose other holders all answer zero at once. It books its own time, which is not compute."""

    place = 0

    def __init__(self, holdings: Sequence[range]) -> None:
        self.holdings, self.seconds = holdings, 0.0

    def swap(self, outgoing: Sequence[Array], incoming: Sequence[Array]) -> None:
        began = perf_counter()
        for values in incoming[1:]:
            values.fill(0)
        self.seconds += perf_counter() - began

    def send(self, place: int, values: Array) -> None:
        pass

    def receive(self, place: int, values: Array) -> None:
        values.fill(0)


class ShareSize(NamedTuple):
    lanes: int
    parts: int


@dataclass
class Share:
    """All that one rank needs: the first lanes and the first parts of a model."""

    model: Model
    grid: Grid
    state: Arrays
    patterns: Patterns

    @classmethod
    def of(cls, model: Model, state: Arrays, patterns: Patterns, ranks: int) -> "Share":
        """The share of a rank among `ranks`. A pipeline's stages cannot run apart, so it stays whole."""
        whole = Grid.of(1 if model.plan.pipelined else ranks, model.plan.lanes, model.plan.parts)
        grid = Grid((range(max(map(len, whole.lanes))),), whole.parts)
        own = checkpoint.scatter_state(Team(), model, replace(grid, parts=grid.parts[:1]), state)
        return cls(model, grid, own, patterns.select(LaneAssignment(model).numbers(grid.lanes[0])))

    @property
    def size(self) -> ShareSize:
        return ShareSize(len(self.grid.lanes[0]), len(self.grid.parts[0]))


class ShareTimer:
    """A share at work. Its methods return seconds."""

    def __init__(self, share: Share) -> None:
        self.model, self._exchange, own = (
            copy.deepcopy(share.model),
            SilentExchange(share.grid.parts),
            share.grid.lanes[0],
        )
        self.model.start(copy.deepcopy(share.state), self._exchange)
        self._schedule = BatchSchedule(self.model, own, share.patterns, LaneAssignment(self.model).numbers(own))
        self._strategy = TreeUpdate(Team(), self.model, share.grid)
        operations = TreeUpdate.schedule(LaneTree.of(self.model.plan), share.grid, row=0)
        (self._own_lanes,) = (operation for operation in operations if isinstance(operation, Compute))

    def compute(self, step: int) -> float:
        began = self._clock()
        if self.model.plan.gathers_in(step):
            self._rows = self.model.rows(self._schedule.batch(step))
        else:
            self._strategy.compute(self._own_lanes, self._schedule.batch(step))
            self.total = self._strategy.buffers[0]
        return self._clock() - began

    def update(self, step: int) -> float:
        began = self._clock()
        with suppress(ForeseenError):  # a share alone need not learn well
            if self.model.plan.gathers_in(step):
                self.model.keep(self._rows)
            else:
                self.model.update(self.total, step)
        return self._clock() - began

    def merge(self, step: int) -> float:
        if self.model.plan.gathers_in(step):  # putting rows in their places is a copy
            return timeit(partial(copy.deepcopy, self._rows), number=1)
        return timeit(partial(self.model.merge, self.total.copy(), self.total.copy(), step), number=1)

    def _clock(self) -> float:
        return perf_counter() - self._exchange.seconds


def time_shares(model: Model, state: Arrays, patterns: Patterns, counts: Sequence[int], steps: int) -> ComputeSamples:
    """Time the shares that these rank counts give, in a training of `steps` steps."""
    shares = {share.size: share for share in (Share.of(model, state, patterns, ranks) for ranks in {1, *counts})}
    work = Workload.of(model)
    partials: list[tuple[float, float]] = []
    updates, merges = [], []
    for group in _groups(shares, work):
        count = _steps(work, group[0], SHARE_SECONDS) if work.batch else steps
        _time_group(group, untimed=0, timed=min(count, 3))  # first calls load code
        times = _time_group(group, untimed=max(1, count // 4) if work.batch else 0, timed=count)
        fraction = group[0].size.parts / work.parts
        partials += zip([work.flops(count, *share.size) for share in group], times.partials, strict=True)
        updates.append((work.cost.update_flops * fraction, times.update))
        merges.append((work.cost.partial_bytes * fraction, times.merge))
    return ComputeSamples(partial=partials, update=updates, merge=merges, lane_flops=work.flops(steps, 1, work.parts))


def crowding(team: Team, members: Sequence[int], share: Share | None = None) -> float:
    """On every rank: how many times longer a share's step takes on the slowest member than on the master alone.

    The ranks of a node share caches, memory and clocks, and each step waits for whichever was disturbed.
    """
    if share:
        for rank in members[1:]:
            team.link.send_object(rank, replace(share, patterns=share.patterns.gather()))
    elif team.rank in members:
        share = team.link.receive_object(0)
    timer = ShareTimer(share) if share else None
    count = _steps(Workload.of(share.model), share, SHARE_SECONDS / 2) if share else 0
    bursts = []
    for _ in range(1 + BURSTS):
        alone = sum(_burst(timer, count)) if timer and team.is_master else 0.0
        team.broadcast()
        together = team.gather(_burst(timer, count) if timer else [])
        if team.is_master:
            bursts.append((np.max([together[rank] for rank in members], axis=0).sum(), alone))
    # Totals and not a median: a training pays for every stall of any rank, however rare.
    slowest, single = np.sum(bursts[1:] or [(1.0, 1.0)], axis=0).tolist()
    return slowest / single


def _groups(shares: dict[ShareSize, Share], work: Workload) -> Iterator[list[Share]]:
    """The shares in groups that are timed side by side, the one that updates first.

    A model with batches can update from any share, so each is a group. One without needs the result of all lanes to
    reach its next step. There the shares of the same parts form a group, under the one that has every lane.
    """
    if work.batch:
        yield from ([share] for share in shares.values())
        return
    for parts in {size.parts for size in shares}:
        yield [shares[size] for size in sorted(shares, reverse=True) if size.parts == parts]


class _GroupSeconds(NamedTuple):
    """Seconds in a step."""

    partials: list[float]
    """For each share's lanes."""
    update: float
    merge: float


def _time_group(group: list[Share], untimed: int, timed: int) -> _GroupSeconds:
    """Run a group's steps. The first share updates, and the others are given its weights as slaves are."""
    timers, plan = [ShareTimer(share) for share in group], group[0].model.plan
    leader, times, merges = timers[0], [], []
    for number in range(untimed + timed):
        step = number % plan.steps
        partials = [timer.compute(step) for timer in timers]
        if not plan.shuffled or number < MERGE_TRIALS:
            merges.append(leader.merge(step))
        times.append([*partials, leader.update(step)])
        for timer in timers[1:]:
            for own, values in zip(timer.model.shared(step), leader.model.shared(step), strict=True):
                own[...] = values
        if leader.model.finished and not plan.shuffled:
            break
    *partials, update = np.mean(times[untimed:], axis=0).tolist()
    return _GroupSeconds(partials, update, min(merges) if plan.shuffled else statistics.mean(merges))


def _burst(timer: ShareTimer, count: int) -> list[float]:
    model = timer.model
    if not model.plan.shuffled:  # only the first step needs no update before it
        return [timer.compute(0) for _ in range(3 if count > 3 else 1)]
    steps = (number % model.plan.steps for number in range(count))
    return [timer.compute(step) + timer.update(step) for step in steps]


def _steps(work: Workload, share: Share, seconds: float) -> int:
    own_lanes, own_parts = share.size
    return work.steps_within(seconds, own_lanes * own_parts / (work.lanes * work.parts))

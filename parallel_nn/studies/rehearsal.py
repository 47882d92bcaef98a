"""Timing a rank's compute with no messages: the model's own kernels, on the lanes and parts that a rank would hold."""

import copy
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from parallel_nn.cluster.comm.reduction import Reduction
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.train import checkpoint, lanes
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.studies.workload import Workload

SHARE_SECONDS = 0.12
BURSTS = 5


class Silence:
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
        return cls(model, grid, own, patterns.select(lanes.Deal(model).numbers(grid.lanes[0])))

    @property
    def size(self) -> tuple[int, int]:
        """Its lanes and parts."""
        return len(self.grid.lanes[0]), len(self.grid.parts[0])


class Player:
    """A share at work. Its methods return seconds."""

    def __init__(self, share: Share) -> None:
        self.model, self._exchange, own = copy.deepcopy(share.model), Silence(share.grid.parts), share.grid.lanes[0]
        self.model.start(copy.deepcopy(share.state), self._exchange)
        self._schedule = lanes.Schedule(self.model, own, share.patterns, lanes.Deal(self.model).numbers(own))
        self._reduction = Reduction(Team(), self.model, share.grid, "tree")

    def reduce(self, step: int) -> float:
        began = self._clock()
        self.total = self._reduction.reduce(self._schedule.batch(step))
        return self._clock() - began

    def update(self, step: int) -> float:
        began = self._clock()
        with suppress(ForeseenError):  # a share alone need not learn well
            self.model.update(self.total, step)
        return self._clock() - began

    def merge(self, step: int) -> float:
        left, right = self.total.copy(), self.total.copy()
        began = perf_counter()
        self.model.merge(left, right, step)
        return perf_counter() - began

    def _clock(self) -> float:
        return perf_counter() - self._exchange.seconds


def rehearse(model: Model, state: Arrays, patterns: Patterns, counts: Sequence[int], steps: int) -> dict[str, Any]:
    """Samples for `Compute.pooled`, from the shares that these rank counts give in a training of `steps` steps."""
    shares = {share.size: share for share in (Share.of(model, state, patterns, ranks) for ranks in {1, *counts})}
    work = Workload.of(model)
    found: dict[str, Any] = {"partial": [], "update": [], "merge": [], "lane_flops": work.flops(steps, 1, work.parts)}
    for cast in _casts(shares, work):
        count = _steps(work, cast[0], SHARE_SECONDS) if work.batch else steps
        _play(cast, 0, min(count, 3))  # first calls load code
        partials, update, merge = _play(cast, count // 4 if work.batch else 0, count)
        parts = cast[0].size[1] / work.parts
        found["partial"] += [(work.flops(count, *share.size), time) for share, time in zip(cast, partials, strict=True)]
        found["update"].append((work.cost.update_flops * parts, update))
        found["merge"].append((work.cost.partial_bytes * parts, merge))
    return found


def crowd(team: Team, members: Sequence[int], share: Share | None = None) -> float:
    """On every rank: how many times longer a share's step takes on the slowest member than on the master alone.

    The ranks of a node share caches, memory and clocks, and each step waits for whichever was disturbed.
    """
    if share:
        for rank in members[1:]:
            team.link.send_object(rank, replace(share, patterns=share.patterns.gather()))
    elif team.rank in members:
        share = team.link.receive_object(0)
    player = Player(share) if share else None
    count = _steps(Workload.of(share.model), share, SHARE_SECONDS / 2) if share else 0
    bursts = []
    for _ in range(1 + BURSTS):
        alone = sum(_burst(player, count)) if player and team.is_master else 0.0
        team.broadcast()
        together = team.gather(_burst(player, count) if player else [])
        if team.is_master:
            bursts.append((np.max([together[rank] for rank in members], axis=0).sum(), alone))
    # Totals and not a median: a training pays for every stall of any rank, however rare.
    slowest, single = np.sum(bursts[1:] or [(1.0, 1.0)], axis=0).tolist()
    return slowest / single


def _casts(shares: dict[tuple[int, int], Share], work: Workload) -> Iterator[list[Share]]:
    """Shares that play together. A model without batches can only update from all lanes, so such a share leads."""
    if work.batch:
        yield from ([share] for share in shares.values())
        return
    for parts in {size[1] for size in shares}:
        yield [shares[size] for size in sorted(shares, reverse=True) if size[1] == parts]


def _play(cast: list[Share], warming: int, count: int) -> tuple[list[float], float, float]:
    """The mean seconds of each share's lanes, of the first's update, and of a merge. The others follow as slaves do."""
    players, model = [Player(share) for share in cast], cast[0].model
    leader, times, merges = players[0], [], []
    for number in range(warming + count):
        step = number % model.plan.steps
        partials = [player.reduce(step) for player in players]
        if not model.plan.shuffled or number < 5:
            merges.append(leader.merge(step))
        times.append([*partials, leader.update(step)])
        for player in players[1:]:
            for own, values in zip(player.model.shared(step), leader.model.shared(step), strict=True):
                own[...] = values
        if leader.model.finished and not model.plan.shuffled:
            break
    *partials, update = np.mean(times[warming:], axis=0).tolist()
    return partials, update, min(merges) if model.plan.shuffled else statistics.mean(merges)


def _burst(player: Player, count: int) -> list[float]:
    model = player.model
    if not model.plan.shuffled:  # only the first step needs no update before it
        return [player.reduce(0) for _ in range(min(count, 3))]
    steps = (number % model.plan.steps for number in range(count))
    return [player.reduce(step) + player.update(step) for step in steps]


def _steps(work: Workload, share: Share, seconds: float) -> int:
    own_lanes, own_parts = share.size
    return work.steps_within(seconds, own_lanes * own_parts / (work.lanes * work.parts))

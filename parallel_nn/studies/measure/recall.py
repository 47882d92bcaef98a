"""A Hopfield network's recall as the work of a study."""

import math
import platform
from collections.abc import Mapping
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.cluster.comm.team import Team, Traffic
from parallel_nn.cluster.mapping import apply_by_chunk
from parallel_nn.cluster.running import Placement
from parallel_nn.cost_model.workload import NOMINAL_FLOPS
from parallel_nn.errors import setting
from parallel_nn.jobs.recalling import recall
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.model import Batch, Cost, Model
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.settings.study import RECALL_NOISE
from parallel_nn.storage.arrays import sha256
from parallel_nn.storage.runs import RankTiming

PROBING = RecallSettings(noise=RECALL_NOISE)
USUAL_SECONDS, USUAL_CHUNKS = 0.5, 32
"""A study recalls about so many seconds' worth of probes, in at most so many chunks, unless its ranks need more."""


class Timed(NamedTuple):
    seconds: float
    sha256: str
    """Of all that was recalled."""
    timings: list[RankTiming]


class RecallWork(Model):
    """Recall in the terms of the calibration and the cost model: one step, with a lane for each chunk of probes.

    Nothing is trained with this. A study's timed runs call `jobs.recalling.recall`, as the command does.
    """

    name = "hopfield"

    def __init__(self, memory: Model, probes: int) -> None:
        assert isinstance(memory, Hopfield)
        self.memory, self.settings, self.problem = memory, memory.settings, memory.problem
        self.plan = Plan(patterns=probes, batch=probes, lanes=math.ceil(probes / memory.chunk), exact=True)

    def cost(self) -> Cost:
        """The memory comes down the tree. Probes go out and states come back, at most half of them on one hop."""
        memory = self.memory
        stored = self.problem.patterns * memory.neurons / 8
        if memory.chosen.rule != "dense":
            stored += 4 * min(self.problem.patterns, memory.neurons) * memory.neurons
        probe_and_state = memory.neurons * (np.dtype(self.problem.dtype).itemsize + 1)
        return Cost(memory.probe_flops, 0.0, self.plan.patterns * probe_and_state / 2, stored)

    def more_ranks(self) -> str:
        return f"The probes are in {self.plan.lanes} chunks; a larger {setting('steps')} gives more."

    def initial(self, patterns: Patterns) -> Arrays:
        return {}

    def start(self, state: Arrays, exchange: Exchange) -> None:
        return

    def state(self) -> Arrays:
        return {}

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (1,), np.int64

    def partial(self, batch: Batch, out: Array) -> None:
        out[:] = apply_by_chunk(self._recall, batch.patterns, self.memory.chunk)["exact"].sum()

    def update(self, total: Array, step: int) -> None:
        return

    def load(self, weights: Mapping[str, Array]) -> None:
        self.memory.load(weights)

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return self.memory.predict(patterns, first)

    def _recall(self, patterns: Patterns, first: int) -> Arrays:
        return self.memory.recall(patterns, first, PROBING)


def has_sums(memory: Model) -> bool:
    """Whether storing computes anything. The dense rule only packs the patterns' bits."""
    return not isinstance(memory, Hopfield) or memory.chosen.rule != "dense"


def usual_probes(memory: Model, ranks: int) -> int:
    """Whole chunks, as many for each of these ranks."""
    assert isinstance(memory, Hopfield)
    chunks = min(USUAL_CHUNKS, USUAL_SECONDS * NOMINAL_FLOPS / (memory.chunk * memory.probe_flops))
    return memory.chunk * ranks * math.ceil(chunks / ranks)


def probes_of(stored: Patterns, count: int) -> Patterns:
    """The stored patterns, over again if need be. Each probe gets noise of its own."""
    return stored.select(np.arange(count) % len(stored))


def timed(team: Team, memory: Model, probes: Patterns) -> Timed:
    """On the master: one recall on all ranks, the handing out of the memory and the probes included."""
    before = team.everyone(_readings)
    began = perf_counter()
    found = recall(memory, probes, PROBING, placement=Placement(team=team))
    seconds = perf_counter() - began
    timings = [end.since(start) for start, end in zip(before, team.everyone(_readings), strict=True)]
    return Timed(seconds, sha256(found), timings)


class _Reading(NamedTuple):
    """A rank's clocks."""

    host: str
    clock: float
    traffic: Traffic

    def since(self, start: "_Reading") -> RankTiming:
        communication = self.traffic.communication - start.traffic.communication
        waiting = self.traffic.waiting - start.traffic.waiting
        compute = self.clock - start.clock - communication - waiting
        sent = self.traffic.bytes_sent - start.traffic.bytes_sent
        return RankTiming(self.host, 0.0, compute, communication, waiting, sent)


def _readings(team: Team) -> list[_Reading]:
    return team.gather(_Reading(platform.node(), perf_counter(), team.traffic()))

"""A model whose compute is a timed wait, so that many ranks can share few cores. Its messages are real."""

import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train.coordinator import Coordinator
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.arrays import MemoryStore
from parallel_nn.storage.runs import TrainingLog

LANES, WEIGHTS, STEP_SECONDS = 64, 15_000, 0.36
STEPS = 3
"""The first opens the connections, and is not counted."""
PATTERNS = Patterns(np.zeros((LANES, 1), np.uint8))


class Waiting(Model):
    """A pattern a lane, each of which adds one to every weight. A step is an epoch, so the loop times each."""

    name = "waiting"

    def __init__(self, kind: str) -> None:
        """A "gradient" is summed along the tree and all ranks need new weights, as in an Elman network. A "Hebbian sum"
        is exact, and only the master needs it."""
        super().__init__(ModelSettings(lanes=LANES), Problem.of(PATTERNS, 0))
        self._is_gradient = kind == "gradient"
        sums = {"elementwise": True, "replicated": self._is_gradient, "exact": not self._is_gradient}
        self.plan = Plan(patterns=LANES, lanes=LANES, batch=LANES, epochs=STEPS, together=LANES, **sums)

    def initial(self, patterns: Patterns) -> Arrays:
        return {}

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.weights = np.zeros(WEIGHTS, np.float32)

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], Any]:
        return (WEIGHTS,), np.float32

    def partial(self, batch: Batch, out: Array) -> None:
        time.sleep(STEP_SECONDS * len(batch.picks) / LANES)
        out[:] = len(batch.picks)

    def update(self, total: Array, step: int) -> None:
        self.weights += total

    def shared(self, step: int) -> list[Array]:
        return [self.weights] if self._is_gradient else []

    def state(self) -> Arrays:
        return {"weights/counts": self.weights}

    def cost(self) -> Cost:
        shared = 4 * WEIGHTS * self._is_gradient
        return Cost(pattern_flops=1e9, update_flops=WEIGHTS, partial_bytes=4 * WEIGHTS, shared_bytes=shared)

    def load(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights["counts"]

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return {"prediction": np.full(len(patterns), -1)}


class Step(NamedTuple):
    seconds: float
    most_sent: float
    """By any rank, in partial results."""


def measured_steps(series: Sequence[tuple[str, str]], team: Team) -> dict[tuple[str, str], Step]:
    """The median step of the product's own training loop, for each kind of sum and route."""
    steps = {}
    for kind, route in series:
        model, log, running = Waiting(kind), TrainingLog(), RunSettings(reduce=route, balance=False)
        Coordinator(team, model, PATTERNS, running, log, lambda collect, _: collect(MemoryStore()), False).train({})
        assert (model.weights == STEPS * LANES).all(), "the reduction lost or repeated a lane"
        most_sent = max(rank.bytes_sent for rank in log.timings) / STEPS / (4 * WEIGHTS)
        steps[kind, route] = Step(statistics.median(epoch["seconds"] for epoch in log.history[1:]), most_sent)
    return steps

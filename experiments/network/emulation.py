"""A model whose compute is a timed wait, so that many ranks can share few cores. Its messages are real."""

import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any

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

    def __init__(self) -> None:
        super().__init__(ModelSettings(lanes=LANES), Problem.of(PATTERNS, 0))
        self.plan = Plan(patterns=LANES, lanes=LANES, batch=LANES, epochs=STEPS, together=LANES)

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
        return [self.weights]

    def state(self) -> Arrays:
        return {"weights/counts": self.weights}

    def cost(self) -> Cost:
        return Cost(pattern_flops=1e9, update_flops=WEIGHTS, partial_bytes=4 * WEIGHTS, shared_bytes=4 * WEIGHTS)

    def load(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights["counts"]

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return {"prediction": np.full(len(patterns), -1)}


def step_seconds(routes: Sequence[str], team: Team) -> dict[str, float]:
    """The median step of the product's own training loop, on each route."""
    seconds = {}
    for route in routes:
        model, log, running = Waiting(), TrainingLog(), RunSettings(reduce=route, balance=False)
        Coordinator(team, model, PATTERNS, running, log, lambda collect, _: collect(MemoryStore()), False).train({})
        assert (model.weights == STEPS * LANES).all(), "the reduction lost or repeated a lane"
        seconds[route] = statistics.median(epoch["seconds"] for epoch in log.history[1:])
    return seconds

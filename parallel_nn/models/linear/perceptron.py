"""The error-driven perceptron, with a pocket.

In an epoch every lane runs the online rule through its own patterns, from the same weights, and the lanes' weights
are then averaged. With one lane this is the textbook rule. The same pass counts the training errors of what the epoch
before left, so the pocket needs no pass of its own, except after the last epoch.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned
from parallel_nn.models.classical.discriminant import READING_FLOPS, lanes_of
from parallel_nn.models.classical.features import measured
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.linear.machine import LinearMachine
from parallel_nn.models.model import Batch, Cost, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import spans
from parallel_nn.settings.linear import LinearSettings

CANDIDATES = 2
"""An epoch leaves its last weights, from which the next starts, and their mean over the epoch."""


class Perceptron(LinearMachine):
    """Progress: "candidates" (2, classes, pitch), float32 weights in units with the intercept after the features;
    "record", the pocket's errors and the step that last lowered them.
    """

    kernel_modules = ("perceptron",)

    def __init__(self, settings: LinearSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.lanes = settings.lanes or lanes_of(problem.patterns, 4096)
        epochs = settings.epochs or min(max(2**20 // problem.patterns, 10), 1000)
        self.settings = replace(settings, lanes=self.lanes, epochs=epochs)
        self.epochs = epochs + 1
        self.shape = CANDIDATES, problem.classes, (self.width // (2 * WIDTH) + 1) * 2 * WIDTH

    def initial(self, patterns: Patterns) -> Arrays:
        self.weights = self.frame(patterns)
        self.progress = {"candidates": np.zeros(self.shape, np.float32), "record": np.zeros(2, np.int64)}
        self._pocket(self.progress["candidates"][0])
        return self.state()

    def start(self, state: Arrays, exchange: Exchange) -> None:
        super().start(state, exchange)
        self.progress = {name: values.copy() for name, values in self.progress.items()}
        self._learning = aligned(self.shape)
        self._block = aligned((next(spans(1, self.shape[2], 2**16)).stop, self.shape[2]))
        self._block[:, self.width] = 1

    def layout(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (CANDIDATES + int(np.prod(self.shape)),), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        """Each candidate's errors, then the lane's new candidates times its number of patterns."""
        count, candidates = len(batch.picks), self.progress["candidates"]
        order = np.random.default_rng([self.settings.seed, batch.step, batch.lanes.start]).permutation(count)
        x, picks, labels = batch.source.x.reshape(-1, self.inputs), batch.picks[order], batch.patterns.targets[order]
        self._learning[:], cascade = candidates[0], self.settings.multiclass == "cascade"
        last, mean = self._learning
        out[:CANDIDATES] = 0
        for span in spans(count, 1, len(self._block)):
            rows = self._in_units(x.take(picks[span], axis=0))
            scores = (rows @ candidates.reshape(-1, self.shape[2]).T).reshape(len(rows), CANDIDATES, -1)
            out[:CANDIDATES] += (self.decide(scores) != labels[span, None]).sum(axis=0)
            kernels.perceptron.learn(last, mean, rows, labels[span], cascade, span.start, count)
        np.multiply(self._learning.ravel(), count, out=out[CANDIDATES:], dtype=np.float64)

    def update(self, total: Array, step: int) -> None:
        record, candidates = self.progress["record"], self.progress["candidates"]
        best = int(total[1] <= total[0])  # the mean wins a tie, as it generalises better
        self._errors = int(total[best])
        if step <= 1 or self._errors < record[0]:  # the weights that a run starts from are no candidates
            record[:] = self._errors, step
            self._pocket(candidates[best])
        candidates[:] = total[CANDIDATES:].reshape(self.shape) / self.problem.patterns
        self.finished = step > 0 and bool(record[0] == 0 or step - record[1] >= self.settings.patience)

    def shared(self, step: int) -> list[Array]:
        return [self.progress["candidates"]]

    def history(self) -> dict[str, float]:
        errors = {"epoch_accuracy": self._errors, "train_accuracy": int(self.progress["record"][0])}
        return {name: 1 - count / self.problem.patterns for name, count in errors.items()}

    def cost(self) -> Cost:
        values = int(np.prod(self.shape))
        return Cost(READING_FLOPS * self.width + 8 * values, 2 * values, 8 * values, 4 * values)

    def _in_units(self, rows: Array) -> Array:
        block, features = self._block[: len(rows)], self.expand(rows)
        if features.dtype == np.float64:  # centred before it is rounded, lest an offset swallow the digits
            block[:, : self.width] = measured(features, self.weights["origin"]) / self.weights["units"]
        else:
            values = features.astype(np.float32, copy=False)
            values -= self.weights["origin"].astype(np.float32)
            np.divide(values, self.weights["units"].astype(np.float32), out=block[:, : self.width])
        return block

    def _pocket(self, weights: Array) -> None:
        coefficients = weights[:, : self.width].T / self.weights["units"][:, None]
        intercepts = weights[:, self.width].astype(np.float64)
        self.weights = {**self.weights, "coefficients": np.ascontiguousarray(coefficients), "intercepts": intercepts}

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
from parallel_nn.models.checking import ArraySpec, Specs
from parallel_nn.models.classical.discriminant import READING_FLOPS, lanes_of
from parallel_nn.models.classical.features import measured
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.linear.machine import LinearMachine
from parallel_nn.models.model import Batch, Cost, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.models.sizes import SCORES_AT_ONCE
from parallel_nn.models.tiles import spans
from parallel_nn.settings.linear import LinearSettings

CANDIDATES = 2
"""An epoch leaves its last weights, from which the next starts, and their mean over the epoch."""
SHOWINGS, LEAST_EPOCHS, MOST_EPOCHS = 2**20, 10, 1000
"""By default the epochs together show about this many patterns, within these bounds."""


class Perceptron(LinearMachine):
    """Progress: "candidates" (2, classes, pitch), float32 weights in units with the intercept after the features;
    "record", the pocket's errors and the step that last lowered them.
    """

    predicts_unfinished = True

    def __init__(self, settings: LinearSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        count = problem.patterns
        lanes = settings.lanes or lanes_of(count, 4096)
        epochs = settings.epochs or min(max(SHOWINGS // count, LEAST_EPOCHS), MOST_EPOCHS)
        self.settings = replace(self.settings, lanes=lanes, epochs=epochs)
        self.plan = Plan(patterns=count, batch=count, lanes=lanes, epochs=epochs + 1, kernel_modules=("perceptron",))
        pitch = (self.width // (2 * WIDTH) + 1) * 2 * WIDTH  # whole pairs of vectors, with room for the intercept
        self.shape = CANDIDATES, problem.classes, pitch

    def initial(self, patterns: Patterns) -> Arrays:
        self.set_frame(patterns)
        self.progress |= {"candidates": np.zeros(self.shape, np.float32), "record": np.zeros(2, np.int64)}
        self._pocket(self.progress["candidates"][0])
        return self.state()

    def continued(self, state: Arrays, patterns: Patterns) -> Arrays:
        """The candidates are in units, so a feature whose range grows weighs that much less from now on."""
        self.restore(state)
        if self.settings.phi == "none" and self.in_ranges:
            self.widen_frame(patterns)
        return self.state()

    def progress_specs(self) -> Specs:
        own = {"candidates": ArraySpec(self.shape, np.float32), "record": ArraySpec((2,), np.int64)}
        return super().progress_specs() | own

    def start(self, state: Arrays, exchange: Exchange) -> None:
        super().start(state, exchange)
        self.progress = {name: values.copy() for name, values in self.progress.items()}
        self._learning = aligned(self.shape)
        self._rows = aligned((next(spans(1, self.shape[2], 2**16)).stop, self.shape[2]))
        self._rows[:, self.width] = 1

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (CANDIDATES + int(np.prod(self.shape)),), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        """Each candidate's errors, then the lane's new candidates times its number of patterns."""
        count, candidates = len(batch.picks), self.progress["candidates"]
        order = np.random.default_rng([self.settings.seed, batch.step, batch.lanes.start]).permutation(count)
        x, picks, labels = batch.source.x.reshape(-1, self.inputs), batch.picks[order], batch.patterns.targets[order]
        self._learning[:], cascade = candidates[0], self.settings.multiclass == "cascade"
        last, mean = self._learning
        out[:CANDIDATES] = 0
        for span in spans(count, 1, len(self._rows)):
            rows = self._in_units(x.take(picks[span], axis=0))
            out[:CANDIDATES] += self._errors_on(rows, labels[span])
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

    def _errors_on(self, rows: Array, labels: Array) -> Array:
        """How many of the patterns each candidate gets wrong."""
        planes, errors = self.progress["candidates"].reshape(-1, self.shape[2]), np.zeros(CANDIDATES)
        for span in spans(len(rows), self.problem.classes, SCORES_AT_ONCE):
            scores = (rows[span] @ planes.T).reshape(-1, CANDIDATES, self.problem.classes)
            errors += (self.decide(scores) != labels[span, None]).sum(axis=0)
        return errors

    def _in_units(self, rows: Array) -> Array:
        scaled, features = self._rows[: len(rows)], self.features(rows)
        if features.dtype == np.float64:  # centred before it is rounded, lest an offset swallow the digits
            scaled[:, : self.width] = measured(features, self.weights["origin"]) / self.weights["units"]
        else:
            values = features.astype(np.float32, copy=False)
            values -= self.weights["origin"].astype(np.float32)
            np.divide(values, self.weights["units"].astype(np.float32), out=scaled[:, : self.width])
        return scaled

    def _pocket(self, weights: Array) -> None:
        coefficients = weights[:, : self.width].T / self.weights["units"][:, None]
        intercepts = weights[:, self.width].astype(np.float64)
        self.weights = {**self.weights, "coefficients": np.ascontiguousarray(coefficients), "intercepts": intercepts}

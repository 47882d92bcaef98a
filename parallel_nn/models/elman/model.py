"""The Elman network as the training loop sees it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.elman import cost, defaults, initial
from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.elman.gradients import Gradients
from parallel_nn.models.elman.inference import Inference
from parallel_nn.models.elman.layout import Layout, learns_context
from parallel_nn.models.elman.network import Network, flattened, group_size
from parallel_nn.models.elman.optimiser import Optimiser
from parallel_nn.models.elman.scores import Scores
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.elman import ElmanSettings

BLOCK_FLOPS = 5e8
"""Patterns are predicted in blocks that would take this much to train on, and so take about a millisecond."""


class Elman(Model):
    name = "elman"
    kernel_modules = ("dense", "packing", "descent", "losses", "recurrence")
    uses_blas = False

    def __init__(self, settings: ElmanSettings, problem: Problem) -> None:
        s = defaults.completed(settings, problem)
        super().__init__(s, problem)
        self.pipelined, self.batch, self.epochs = s.partition == "layers", s.batch, s.epochs
        self.parts = len(s.hidden) if self.pipelined else s.blocks
        drawn = min(math.ceil(s.validation * problem.patterns), problem.patterns - 1)
        self.validation = problem.validation or drawn
        self.validates_last = bool(problem.validation) or s.task == "forecast"
        self.any_length = s.feed == "rows" and len(problem.shape) > 1
        steps, self._inputs = fed_shape(problem, s.feed)
        lanes = max(1, group_size(s, problem.mean_length or steps) * self.lanes // s.batch)
        self.block = max(32, min(4096, int(BLOCK_FLOPS / self.cost().pattern_flops)) // 64 * 64)
        self.together = 1 if self.pipelined else 1 << lanes.bit_length() - 1

    # Training

    def initial(self, patterns: Patterns) -> Arrays:
        s, problem = self.settings, self.problem
        weights = initial.fitted_scaling(s, problem, patterns) | initial.first_weights(s, problem, self._inputs)
        state = {f"weights/{name}": values for name, values in weights.items()}
        return state | {"progress/class_weights": initial.class_weights(s, problem, patterns)}

    def start(self, state: Arrays, exchange: Exchange) -> None:
        weights, progress = (_below(group, state) for group in ("weights/", "progress/"))
        layout = Layout(self.settings, self.problem, exchange.holdings[exchange.place])
        current = _below("current.", progress)
        flat = flattened(layout, weights | current)
        self._network = Network(self.settings, self.problem, layout, flat, weights | current, exchange, self.together)
        self._best = flattened(layout, weights) if current and self.validation else None
        self._class_weights = np.array(progress["class_weights"])
        self._gradients = Gradients(self._network, self._class_weights)
        self._optimiser, self._scores = Optimiser(self._network, progress), Scores.restored(progress.get("scores"))
        self._steps = self.training_steps, self.epoch_steps

    def layout(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return self._network.flat.shape, np.float32

    def begin(self, batch: Batch) -> None:
        self._learning = batch.step % self._steps[1] < self._steps[0]
        self._network.refresh()
        for lane in batch.lanes if self.pipelined else ():  # all lanes go up before any comes down, so stages overlap
            self._gradients.forward(batch.part(lane, 1), self._learning, lane)

    def partial(self, batch: Batch, out: Array) -> None:
        if not self.pipelined:
            self._gradients.forward(batch, self._learning)
        self._gradients.backward(batch, self._learning, out, batch.lanes.start if self.pipelined else 0)

    def update(self, total: Array, step: int) -> None:
        (learning_steps, epoch_steps), scores = self._steps, self._scores
        epoch, within = divmod(step, epoch_steps)
        norm, tallies = self._optimiser.measure(total)
        scores.add(tallies, within < learning_steps, within == 0)
        if not math.isfinite(norm + tallies[0]) or (within == learning_steps - 1 and scores.has_blown_up()):
            raise InputError(self._divergence(epoch))
        if within < learning_steps and tallies[1]:
            progress = (epoch * learning_steps + within) / (self.epochs * learning_steps)
            self._optimiser.step(total, norm, tallies[1], progress)
        if self.validation and within == epoch_steps - 1:
            if scores.improved():
                self._best = self._network.flat.copy()
            self.finished = scores.stale_epochs >= self.settings.patience

    def shared(self, step: int) -> list[Array]:
        return [self._network.flat]

    def state(self) -> Arrays:
        network = self._network
        weights = network.layout.named(network.flat)
        progress = self._optimiser.state() | {"scores": self._scores.stored(), "class_weights": self._class_weights}
        if self._best is not None:
            progress |= {f"current.{name}": values for name, values in weights.items()}
            weights = network.layout.named(self._best)
        groups = {"weights": network.fitted | weights, "progress": progress}
        return {f"{group}/{name}": values for group, arrays in groups.items() for name, values in arrays.items()}

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        return Layout(self.settings, self.problem, parts).region(name.rpartition("/")[2].rpartition(".")[2])

    def history(self) -> dict[str, float]:
        return self._scores.figures(self.settings.task == "classify")

    def cost(self) -> Cost:
        return cost.counted(self.settings, self.problem, Layout(self.settings, self.problem, range(self.parts)))

    def master_bytes(self, ranks: int) -> int:
        """The first weights with the workspace of their rotation, or its share of weights, moments and gradients."""
        s, whole = self.settings, int(self.cost().partial_bytes)
        rotating = 32 * max(s.hidden) ** 2 * learns_context(s, self.problem)
        return whole + max(rotating, (4 + self.lanes.bit_length()) * whole // min(ranks, self.parts))

    def more_ranks(self) -> str:
        s = self.settings
        return {
            "patterns": f"The patterns are dealt into {s.lanes} lanes; raise --lanes, and maybe --batch, to use more.",
            "neurons": f"The neurons are in {s.blocks} blocks; raise --blocks, or use --partition grid, to use more.",
            "layers": "A pipeline has a rank for each layer; add layers to --hidden, or use --partition patterns.",
            "grid": f"The ranks must fill a rectangle within {s.lanes} --lanes by {s.blocks} --blocks; change either.",
        }[s.partition]

    def _divergence(self, epoch: int) -> str:
        s = self.settings
        also = "" if s.clip else ", set --clip 1" + (", or use --activation tanh" if s.activation == "relu" else "")
        return f"Training diverged in epoch {epoch + 1}. Lower --learning-rate from {s.learning_rate:g}{also}."

    # Use

    def load(self, weights: Mapping[str, Array]) -> None:
        self._weights = dict(weights)
        whole = replace(self.settings, partition="patterns", blocks=1)
        layout = Layout(whole, self.problem, range(1), learning=False)
        self._inference = Inference(whole, self.problem, layout, flattened(layout, self._weights), self._weights)

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return self._inference.predict(patterns)

    def advance(self, patterns: Patterns, state: Arrays | None = None) -> tuple[Arrays, Arrays]:
        """Predict for the next stretch of some sequences, from the state that their last stretch left."""
        return self._inference.advance(patterns, state)

    def forecast(self, history: Array, steps: int) -> Array:
        """The next rows (steps, columns) of a series, each from a window that ends with the forecasts before it."""
        return self._inference.forecast(history, steps)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_inference"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_weights" in state:
            self.load(self._weights)


def _below(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}

"""The recurrent network as the training loop sees it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError, setting
from parallel_nn.kernels.recurrent.records import LOSS, WEIGHT
from parallel_nn.kernels.simd.memory import Floats
from parallel_nn.models.crew import Crew, Solo
from parallel_nn.models.elman import cost, defaults, initial, stored
from parallel_nn.models.elman.gradients import Gradients
from parallel_nn.models.elman.inference import Inference
from parallel_nn.models.elman.inputs import scaling
from parallel_nn.models.elman.inputs.groups import group_size
from parallel_nn.models.elman.inputs.shapes import fed_shape, has_frames
from parallel_nn.models.elman.optimisers import Optimiser, learning_rate, shared_bytes
from parallel_nn.models.elman.parameters import Parameters, learns_context
from parallel_nn.models.elman.passes.network import Network
from parallel_nn.models.elman.scores import Scores
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.elman import ElmanSettings, Resolved

CHUNK_FLOPS = 5e8
"""Patterns are predicted in chunks that would take this much to train on, and so take about a millisecond."""
LEAST_CHUNK, MOST_CHUNK, CHUNK_STEP = 32, 4096, 64


class Elman(Model):
    name = "elman"
    uses_blas = False
    predicts_unfinished = True
    settings: Resolved

    def __init__(self, given: ElmanSettings[None], problem: Problem) -> None:
        self.settings = settings = defaults.completed(given, problem)
        self.problem = problem
        self.any_length = settings.feed == "rows" and len(problem.shape) > 1
        self.chunk = max(
            LEAST_CHUNK, min(MOST_CHUNK, int(CHUNK_FLOPS / self.cost().pattern_flops)) // CHUNK_STEP * CHUNK_STEP
        )
        pipelined = settings.partition == "layers"
        group = group_size(settings, fed_shape(settings, problem).mean_steps, settings.precision == "bfloat16")
        group_lanes = group * settings.lanes // settings.batch
        # Run files of format 1 have no validation patterns set aside. They were a draw from the lanes' deal.
        drawn = min(math.ceil(settings.validation * problem.patterns), problem.patterns - 1)
        self.plan = Plan(
            patterns=problem.patterns,
            lanes=settings.lanes,
            batch=settings.batch,
            shuffled=True,
            elementwise=True,
            replicated=True,
            epochs=settings.epochs,
            parts=len(settings.hidden) if pipelined else settings.blocks,
            pipelined=pipelined,
            validation=problem.validation or drawn,
            validates_last=bool(problem.validation) or settings.task == "forecast",
            together=1 if pipelined else 1 << max(1, group_lanes).bit_length() - 1,
            kernel_modules=_kernel_modules(settings),
        )

    # Training

    def initial(self, patterns: Patterns) -> Arrays:
        settings, problem = self.settings, self.problem
        weights = scaling.fitted_scaling(settings, problem, patterns) | initial.first_weights(settings, problem)
        state = {f"weights/{name}": values for name, values in weights.items()}
        return state | {"progress/class_weights": scaling.class_weights(settings, problem, patterns)}

    def start(self, state: Arrays, exchange: Exchange, crew: Crew | None = None) -> None:
        """With validation, the state's weights are the best so far, and training goes on from the "current" ones."""
        plan, weights, progress = self.plan, _below("weights/", state), _below("progress/", state)
        parameters = Parameters(self.settings, self.problem, exchange.holdings[exchange.place])
        current = _below("current.", progress)
        self._crew = crew or Solo()
        flat = self._crew.shared(parameters.flattened(weights | current))
        self._network = Network(self.settings, self.problem, parameters, flat, weights, exchange, plan.together)
        self._best = parameters.flattened(weights) if current and plan.validation else None
        self._class_weights = np.array(progress["class_weights"])
        self._gradients = Gradients(self._network, self._class_weights)
        self._optimiser = Optimiser(self._network, progress, self._crew)
        self._scores = Scores.restored(progress.get("scores"))
        self._pipelined, self._learning_steps, self._epoch_steps = plan.pipelined, plan.training_steps, plan.epoch_steps

    def crew_bytes(self) -> int:
        return shared_bytes(self.settings, self._network.parameters)

    def join(self, crew: Crew) -> None:
        self.start(self.state(), self._network.exchange, crew)

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (self._network.parameters.gradient_size,), np.float32

    def begin(self, batch: Batch) -> None:
        self._learning = batch.step % self._epoch_steps < self._learning_steps
        self._network.refresh()
        for lane in batch.lanes if self._pipelined else ():  # all lanes go up before any comes down, so stages overlap
            self._gradients.forward(batch.part(lane, 1), self._learning, lane)

    def partial(self, batch: Batch, out: Array) -> None:
        if not self._pipelined:
            self._gradients.forward(batch, self._learning)
        self._gradients.backward(batch, self._learning, out, batch.lanes.start if self._pipelined else 0)

    def update(self, total: Array, step: int) -> None:
        settings, scores, learning_steps = self.settings, self._scores, self._learning_steps
        epoch, within = divmod(step, self._epoch_steps)
        norm, tallies = self._optimiser.measure(total)
        scores.add(tallies, learning=within < learning_steps, starts_epoch=within == 0)
        if not math.isfinite(norm + tallies[LOSS]) or (within == learning_steps - 1 and scores.has_blown_up()):
            raise InputError(self._divergence(epoch))
        if within < learning_steps and tallies[WEIGHT]:
            rate = learning_rate(settings, epoch * learning_steps + within, settings.epochs * learning_steps)
            self._optimiser.step(total, norm, tallies[WEIGHT], rate)
        if within == self._epoch_steps - 1 and self.plan.validation:
            if scores.improved():
                self._best = self._network.flat.copy()
            self.finished = scores.stale_epochs >= settings.patience

    def shared(self, step: int) -> list[Array]:
        return [self._network.flat]

    def state(self) -> Arrays:
        network = self._network
        weights = network.parameters.named(network.flat)
        progress = self._optimiser.state() | {"scores": self._scores.stored(), "class_weights": self._class_weights}
        if self._best is not None:
            progress |= {f"current.{name}": values for name, values in weights.items()}
            weights = network.parameters.named(self._best)
        groups = {"weights": network.fitted | weights, "progress": progress}
        state = {f"{group}/{name}": values for group, arrays in groups.items() for name, values in arrays.items()}
        # A crew's memory is given back when the training ends.
        return state if self._crew.size == 1 else {name: values.copy() for name, values in state.items()}

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        """A parameter's moments, such as "progress/first.bias_0", are sharded as it is. All else is held whole."""
        parameter = Parameters(self.settings, self.problem, parts).table.get(name.rpartition("/")[2].rpartition(".")[2])
        return parameter.region() if parameter else ()

    def history(self) -> dict[str, float]:
        return self._scores.figures(classifying=not self.problem.outputs)

    def cost(self) -> Cost:
        return cost.counted(self.settings, self.problem)

    def master_bytes(self, ranks: int) -> int:
        """The first weights with the workspace of their rotation, or its share of weights, moments and gradients."""
        settings, plan, whole = self.settings, self.plan, int(self.cost().partial_bytes)
        rotating = 32 * max(settings.hidden) ** 2 * learns_context(settings, self.problem)
        copies = 4 + plan.lanes.bit_length() + 5 * (settings.optimizer == "muon") + (settings.precision == "bfloat16")
        return whole + max(rotating, copies * whole // min(ranks, plan.parts))

    def more_ranks(self) -> str:
        settings = self.settings
        lanes, blocks, partition = setting("lanes"), setting("blocks"), setting("partition")
        return {
            "patterns": f"The patterns are dealt into {settings.lanes} lanes; "
            f"raise {lanes}, and maybe {setting('batch')}, to use more.",
            "neurons": f"The neurons are in {settings.blocks} blocks; "
            f"raise {blocks}, or use {partition} grid, to use more.",
            "layers": "A pipeline has a rank for each layer; "
            f"add layers to {setting('hidden')}, or use {partition} patterns.",
            "grid": f"The ranks must fill a rectangle within {settings.lanes} {lanes} by {settings.blocks} {blocks}; "
            "change either.",
        }[settings.partition]

    def _divergence(self, epoch: int) -> str:
        settings, also = self.settings, ""
        if not settings.clip:
            also = f", set {setting('clip')} 1" + f", or use {setting('activation')} tanh" * (
                settings.activation == "relu"
            )
        lower = f"Lower {setting('learning_rate')} from {settings.learning_rate:g}"
        return f"Training diverged in epoch {epoch + 1}. {lower}{also}."

    # Use

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        stored.check(self.settings, self.problem, weights, progress)

    def load(self, weights: Mapping[str, Array]) -> None:
        self._weights = dict(weights)
        whole = replace(self.settings, partition="patterns", blocks=1)
        parameters = Parameters(whole, self.problem, learning=False)
        self._inference = Inference(whole, self.problem, parameters, parameters.flattened(self._weights), self._weights)

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return self._inference.predict(patterns)

    def states(self, patterns: Patterns) -> list[Floats]:
        """For each pattern, the top layer's states (steps, directions x units)."""
        return self._inference.states(patterns)

    def advance(self, patterns: Patterns, state: Arrays | None = None) -> tuple[Arrays, Arrays]:
        """Predict for the next stretch of some sequences, from the state that their last stretch left."""
        return self._inference.advance(patterns, state)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_inference"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_weights" in state:
            self.load(self._weights)


def _kernel_modules(settings: Resolved) -> tuple[str, ...]:
    """The two that take longest to compile are at the ends, where two ranks each start."""
    wanted = {"muon": settings.optimizer == "muon", "signals": settings.augment or has_frames(settings)}
    return "dense", *(name for name in wanted if wanted[name]), "packing", "descent", "losses", "recurrence"


def _below(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}

"""A trained network's answers."""

import threading
from collections.abc import Iterator

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.kernels.simd.memory import Floats, Numbers
from parallel_nn.models.elman.inputs.groups import group_size
from parallel_nn.models.elman.inputs.shapes import fed_shape, has_frames
from parallel_nn.models.elman.parameters import POOLS, Parameters
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.elman.passes.heads import head_for
from parallel_nn.models.elman.passes.layers import Context
from parallel_nn.models.elman.passes.network import Network, Pass
from parallel_nn.models.exchange import Alone
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Arrays, Patterns, joined
from parallel_nn.settings.elman import Resolved

STRETCH = 4096
"""Longer recordings with an answer at each step are read so many steps at a time."""


def require_causal(settings: Resolved, wanted: str) -> None:
    """Refuse what needs an answer after each step, if the network reads its patterns whole."""
    if settings.task == "forecast":
        raise InputError(f"A forecast reads a whole window each time, so it has no state to carry for {wanted}.")
    if settings.bidirectional or has_frames(settings):
        raise InputError(
            f"This network reads each sequence whole, so it has no state to carry for {wanted}. "
            f"Train it with {setting('causal')}."
        )


class Inference(threading.local):
    """Each thread gets buffers of its own, since the kernels run without the GIL. All share the weights, `flat`."""

    def __init__(
        self, settings: Resolved, problem: Problem, parameters: Parameters, flat: Floats, stored: Arrays
    ) -> None:
        self._settings, self._per_step = settings, problem.per_step
        network = Network(settings, problem, parameters, flat, stored, Alone(1), 0)
        self._feed, self._pass, self._head = network.feed, Pass(network), head_for(settings, problem, network.fitted)
        # Twice the group of training, since nothing is read again on a way back.
        self._group = 2 * group_size(settings, fed_shape(settings, problem).mean_steps)

    def predict(self, patterns: Patterns) -> Arrays:
        if self._per_step and not self._settings.bidirectional and patterns.shape[0] > STRETCH:
            return self._by_stretches(patterns)
        answers = [self._read_out(patterns, picks) for picks in self._passes(patterns)]
        return answers[0] if len(answers) == 1 else joined(answers)

    def _by_stretches(self, patterns: Patterns) -> Arrays:
        """The same answers for each step, in memory that does not grow with the length of a recording."""
        answers = []
        for number, length in enumerate(patterns.lengths.tolist()):
            steps, state = patterns.select(slice(number, number + 1)).gather().x, None
            steps = steps.reshape(length, -1)
            for first in range(0, len(steps), STRETCH):
                found, state = self.advance(Patterns(steps[None, first : first + STRETCH]), state)
                answers.append({name: values[0] for name, values in found.items()})
        axes = (len(patterns), patterns.shape[0]) if patterns.starts is None else (int(patterns.lengths.sum()),)
        return {name: values.reshape(*axes, *values.shape[1:]) for name, values in joined(answers).items()}

    def states(self, patterns: Patterns) -> list[Floats]:
        """For each pattern, the top layer's states (steps, directions x units)."""
        top, group, states = self._pass.layers[-1], self._pass.group, []
        for _ in self._passes(patterns):
            states += np.split(top.outputs(None)[group.listed, : top.width], group.offsets[1:-1])
        return states

    def advance(self, patterns: Patterns, state: Arrays | None) -> tuple[Arrays, Arrays]:
        require_causal(self._settings, "`advance`")
        this, layers, contexts = self._pass, range(len(self._settings.hidden)), None
        if state is not None:
            self._require_state(state, len(patterns))
            contexts = [Context(state[f"context_{layer}"], state.get(f"memory_{layer}")) for layer in layers]
        this.forward(self._feed(patterns, patterns.places), contexts=contexts)
        after: Arrays = {}
        for layer in this.layers:
            after[f"context_{layer.number}"], memory = layer.directions[0].last_context()
            after |= {} if memory is None else {f"memory_{layer.number}": memory}
        if not self._per_step:
            after |= self._pool_with(state)
        return self._read_out(patterns, patterns.places), after

    def _passes(self, patterns: Patterns) -> Iterator[Numbers]:
        """Take the patterns forward a group at a time, and yield each group's places while its states are at hand."""
        places = patterns.places
        for first in range(0, len(places), self._group):
            picks = places[first : first + self._group]
            self._pass.forward(self._feed(patterns, picks))
            yield picks

    def _read_out(self, patterns: Patterns, picks: Numbers) -> Arrays:
        readout = self._pass.readout
        assert readout
        readout.forward()
        answers = self._head.answers(readout.values, patterns, picks)
        if not self._per_step:
            return answers
        listed = self._pass.group.listed
        rows = listed if patterns.starts is not None else listed.reshape(len(picks), -1)
        return {name: values[rows] for name, values in answers.items()}

    def _require_state(self, state: Arrays, count: int) -> None:
        settings = self._settings
        kinds = ("context", "memory") if CELLS[settings.cell].has_memory else ("context",)
        widths = {f"{kind}_{layer}": units for layer, units in enumerate(settings.hidden) for kind in kinds}
        if not self._per_step:
            widths |= {pool: settings.hidden[-1] for pool in POOLS[settings.readout] if pool != "last"} | {"steps": 1}
        if any(np.shape(state.get(name, ())) != (count, width) for name, width in widths.items()):
            raise InputError(f"The state must come from an earlier call on the same {count} sequences.")

    def _pool_with(self, state: Arrays | None) -> Arrays:
        """Make this stretch's mean and maximum those of the whole sequences so far, and return them with the steps."""
        readout, steps = self._pass.readout, self._pass.group.packing.lengths[:, None].copy()
        assert readout
        spans = readout.weights.place.spans
        pools = {pool: readout.pooled[:, spans[pool]] for pool in ("mean", "max") if pool in spans}
        if state is not None:
            if "mean" in pools:
                pools["mean"][...] = (pools["mean"] * steps + state["mean"] * state["steps"]) / (steps + state["steps"])
            if "max" in pools:
                np.maximum(pools["max"], state["max"], out=pools["max"])
            steps += state["steps"]
        return {pool: values.copy() for pool, values in pools.items()} | {"steps": steps}

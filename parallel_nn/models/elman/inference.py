"""A trained network's answers."""

import threading
from typing import Any

import numpy as np

from parallel_nn import kernels
from parallel_nn.errors import InputError
from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.elman.layout import Layout
from parallel_nn.models.elman.network import Network, Pass, group_size
from parallel_nn.models.exchange import Alone
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns, joined

MOST_FORECAST_STEPS = 1_000_000


class Inference(threading.local):
    """Each thread gets buffers of its own, since the kernels run without the GIL. All share the weights, `flat`."""

    def __init__(self, settings: Any, problem: Problem, layout: Layout, flat: Array, weights: Arrays) -> None:
        self._network = Network(settings, problem, layout, flat, weights, Alone(1), 0)
        self._pass = Pass(self._network)
        # Twice the group of training, since nothing is read again on a way back.
        self._group = 2 * group_size(settings, problem.mean_length or fed_shape(problem, settings.feed)[0])

    def predict(self, patterns: Patterns) -> Arrays:
        places = patterns.places
        if len(places) <= self._group:
            return self._answer(patterns, places)
        return joined([self._answer(patterns, places[i : i + self._group]) for i in range(0, len(places), self._group)])

    def advance(self, patterns: Patterns, state: Arrays | None) -> tuple[Arrays, Arrays]:
        network, this = self._network, self._pass
        if network.feed.relative:
            raise InputError("A forecast reads a whole window each time, so it has no state to pass on.")
        names = [f"context_{layer}" for layer in network.layers]
        shapes = {name: (len(patterns), units) for name, units in zip(names, network.settings.hidden, strict=True)}
        if state is not None and any(np.shape(state.get(name, ())) != shape for name, shape in shapes.items()):
            raise InputError(f"The state must come from an earlier call on the same {len(patterns)} sequences.")
        this.forward(patterns, patterns.places, contexts=[state[name] for name in names] if state else None)
        after = {name: layer.last_states() for name, layer in zip(names, this.layers, strict=True)}
        if this.readout and not network.problem.per_step:
            mean, steps = this.readout.mean[:, : this.layers[-1].units], this.group.lengths[:, None].copy()
            if state is not None:
                mean[...] = (mean * steps + state["mean"] * state["steps"]) / (steps + state["steps"])
                steps += state["steps"]
            after |= {"mean": mean.copy(), "steps": steps}
        return self._read_out(patterns, patterns.places), after

    def forecast(self, history: Array, steps: int) -> Array:
        if not 1 <= steps <= MOST_FORECAST_STEPS:
            raise InputError(f"--steps must be from 1 to {MOST_FORECAST_STEPS:,}, not {steps}.")
        window = len(history)
        series = np.concatenate([history, np.zeros((steps, history.shape[1]))])
        for step in range(steps):
            series[window + step] = self.predict(Patterns(series[None, step : step + window]))["prediction"][0]
        return series[window:]

    def _answer(self, patterns: Patterns, picks: Array) -> Arrays:
        self._pass.forward(patterns, picks)
        return self._read_out(patterns, picks)

    def _read_out(self, patterns: Patterns, picks: Array) -> Arrays:
        network, readout = self._network, self._pass.readout
        assert readout
        readout.forward()
        values, outputs = readout.values, network.layout.outputs
        if not network.problem.outputs:
            best = np.empty(len(values), np.int64)
            kernels.losses.softmax(values, outputs, best)
            return {"prediction": best, "probabilities": values[:, :outputs].copy()}
        targets = values[:, :outputs] / network.fitted["target_scale"] + network.fitted["target_shift"]
        if not network.problem.per_step:
            return {"prediction": targets + network.feed.baseline(patterns, picks)}
        targets = targets[self._pass.group.listed]
        return {"prediction": targets if patterns.starts is not None else targets.reshape(len(picks), -1, outputs)}

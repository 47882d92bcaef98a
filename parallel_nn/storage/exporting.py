"""A trained Elman network as ONNX: the equations of `models/elman/__init__.py` in standard operators."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.models.elman.ensemble import member_settings, of_member
from parallel_nn.models.elman.inference import require_causal
from parallel_nn.models.elman.inputs.shapes import has_frames, raw_shape
from parallel_nn.models.elman.parameters import POOLS, direction_names
from parallel_nn.models.elman.passes.cells import CELLS, resting_state
from parallel_nn.models.patterns import Array
from parallel_nn.settings.elman import ElmanSettings, Resolved
from parallel_nn.storage.files import publishing
from parallel_nn.storage.onnx_frames import framed
from parallel_nn.storage.onnx_graph import Graph, Shape
from parallel_nn.storage.runs import Run

ACTIVATIONS = {"tanh": "Tanh", "logistic": "Sigmoid", "relu": "Relu"}
MOST_BYTES = 2**31 - 2**20
FAR = 1e4
"""Values this many spreads from zero keep only three digits in float32, so the graph takes and gives float64."""


def write_onnx(path: Path, run: Run, *, step: bool = False, lengths: bool = False) -> dict[str, dict[str, str]]:
    """Write the network over whole patterns, or as one `step`, and return its "inputs" and "outputs" in words.

    With `lengths`, a batch of sequences is padded at their ends, and a second input gives each one's steps.
    """
    if run.model != "elman":
        raise InputError(f"Only Elman networks are exported, and this is a {run.model} model.")
    graph, settings = Graph(), run.settings_as(ElmanSettings)
    members = member_settings(settings)
    weights = [of_member(number, run.weights) for number in range(len(members))] if members[1:] else [run.weights]
    networks = [_Network(graph, run, *member) for member in zip(members, weights, strict=True)]
    if lengths and (step or not all(network.any_length for network in networks) or settings.task == "forecast"):
        raise InputError(
            f"{setting('lengths')} is for whole sequences fed by rows, and not for a {setting('step')} or a forecast. "
            "Drop it."
        )
    for member in members if step else ():
        require_causal(member, setting("step"))
        if member.feed != settings.feed:
            raise InputError(f"This ensemble's members are fed differently, so no one {setting('step')} suits all.")
    if sum(values.nbytes for values in run.weights.values()) > MOST_BYTES:
        raise InputError("The weights exceed the 2 GiB that an ONNX file can hold. Train a smaller network.")
    real = np.result_type(*(network.real for network in networks)).type
    for network in networks:
        network.real = real
    if step:
        _one_step(graph, networks)
    else:
        _whole_patterns(graph, networks, lengths)
    with publishing(path) as temporary:
        temporary.write_bytes(graph.serialised(_metadata(run)))
    return graph.ports()


def _whole_patterns(graph: Graph, networks: list["_Network"], padded: bool) -> None:
    problem, any_length = networks[0].problem, all(network.any_length for network in networks)
    x = graph.input("x", networks[0].real, ["batch", *(["steps", *problem.shape[1:]] if any_length else problem.shape)])
    lengths = graph.input("lengths", np.int64, ["batch"]) if padded else None
    answers = [network.whole_patterns(x, lengths) for network in networks]
    networks[0].output(answers, ["batch", "steps"] if problem.per_step else ["batch"])


def _one_step(graph: Graph, networks: list["_Network"]) -> None:
    """An ensemble's state is its members', one after another."""
    sizes = [sum(network.state_sizes()) for network in networks]
    x = graph.input("x", networks[0].real, ["batch", networks[0].inputs])
    states = graph.results(len(sizes), "Split", graph.input("state", np.float32, ["batch", sum(sizes)]), sizes, axis=1)
    answers, after = zip(*(each.one_step(x, state) for each, state in zip(networks, states, strict=True)), strict=True)
    networks[0].output(answers, ["batch"])
    graph.output("next_state", graph("Concat", *after, axis=1), np.float32, ["batch", sum(sizes)])


def _metadata(run: Run) -> dict[str, str]:
    encoding, settings = run.encoding, run.settings_as(ElmanSettings)
    names = {"classes": encoding.classes, "outputs": encoding.outputs, "features": encoding.features}
    if encoding.forecast and encoding.forecast.horizon:  # its inputs are made from the columns
        del names["features"]
    texts = {name: json.dumps(value) for name, value in {**names, "preprocessing": encoding.to_json()}.items() if value}
    return {"task": settings.task, "feed": settings.feed, **texts}


class _Network:
    """One network's part of the graph."""

    def __init__(self, graph: Graph, run: Run, settings: Resolved, stored: Mapping[str, Array]) -> None:
        self.graph, self.weights, self.settings, self.problem = graph, dict(stored), settings, run.problem
        self.cell, self.pools = CELLS[self.settings.cell], POOLS[self.settings.readout]
        self.inputs = raw_shape(self.settings, run.problem).inputs
        self.any_length = self.settings.feed == "rows" and len(run.problem.shape) > 1
        self.rest = np.float32(resting_state(self.settings.activation))
        weights = self.weights
        recipe = run.encoding.forecast
        last_row = np.array(recipe.tails[0].values[-1] if recipe and not recipe.horizon else 0)
        levels = np.abs(weights["input_shift"]) + np.abs(last_row)
        targets = np.abs(weights.get("target_shift", 0) * weights.get("target_scale", 0))
        is_far = max(np.max(levels * weights["input_scale"]), np.max(targets)) > FAR
        self.real = np.float64 if is_far or weights["input_scale"].dtype == np.float64 else np.float32

    def whole_patterns(self, x: str, lengths: str | None) -> str:
        graph, shape = self.graph, self.problem.shape
        if self.settings.feed == "columns" and len(shape) > 1:
            x = graph("Transpose", x, perm=[0, 2, 1, *range(3, len(shape) + 1)])
        x, baseline = graph("Reshape", x, [0, -1, self.inputs]), None
        if self.settings.task == "forecast" and not self.problem.per_step:
            baseline = graph("Gather", x, -1, axis=1)
            x = graph("Sub", x, graph("Unsqueeze", baseline, [1]))
        lengths = lengths or graph("Expand", graph("Shape", x, start=1, end=2), graph("Shape", x, end=1))
        if has_frames(self.settings):
            x, lengths = framed(graph, x, lengths, self.settings, self.weights)
        else:
            x = self._scaled(x)

        states = graph("Transpose", x, perm=[1, 0, 2])
        for layer, units in enumerate(self.settings.hidden):
            extent = graph("Concat", [1 + self.settings.bidirectional], graph("Shape", x, end=1), [units], axis=0)
            states, last, *_ = self._layer(
                layer, states, graph.cast(lengths, np.int32), graph("Expand", self.rest, extent)
            )
            states = graph("Reshape", graph("Transpose", states, perm=[0, 2, 1, 3]), [0, 0, -1])
        if self.problem.per_step:
            return self._read_out({"last": graph("Transpose", states, perm=[1, 0, 2])})
        return self._read_out(self._pooled(states, last, lengths), baseline)

    def _pooled(self, states: str, last: str, lengths: str) -> dict[str, str]:
        """From states (steps, batch, units), which are zero beyond a sequence's end, and each direction's last."""
        graph, counts, pooled = self.graph, self.graph("Unsqueeze", lengths, [1]), {}
        if "last" in self.pools:
            pooled["last"] = graph("Reshape", graph("Transpose", last, perm=[1, 0, 2]), [0, -1])
        if "mean" in self.pools:
            pooled["mean"] = graph("Div", graph("ReduceSum", states, [0], keepdims=0), graph.cast(counts, np.float32))
        if "max" in self.pools:
            steps = graph("Unsqueeze", graph("Range", 0, graph("Gather", graph("Shape", states), 0), 1), [1, 2])
            running = graph("Where", graph("Less", steps, counts), states, np.float32(-np.inf))
            pooled["max"] = graph("ReduceMax", running, axes=[0], keepdims=0)
        return pooled

    def state_sizes(self) -> list[int]:
        """The state is each layer's units less their resting value, each followed by an LSTM's memory; and then the top
        layer's mean and maximum with the steps so far, if they are read. So a sequence starts from zeros."""
        hidden, running = self.settings.hidden, sum(pool != "last" for pool in self.pools)
        sizes = [units for units in hidden for _ in range(1 + self.cell.has_memory)]
        return sizes + [hidden[-1]] * running + [1] * bool(running)

    def one_step(self, x: str, state: str) -> tuple[str, str]:
        """The answer, and the next state."""
        graph, hidden, sizes = self.graph, self.settings.hidden, self.state_sizes()
        running = [pool for pool in self.pools if pool != "last"]
        below, state = graph("Unsqueeze", self._scaled(x), [0]), graph("Unsqueeze", state, [0])
        parts, after = iter(graph.results(len(sizes), "Split", state, sizes, axis=2)), []
        for layer in range(len(hidden)):
            carried = [graph("Add", next(parts), self.rest), *([next(parts)] if self.cell.has_memory else [])]
            _, below, *memory = self._layer(layer, below, "", *carried)
            after += [graph("Sub", below, self.rest), *memory]
        read = {"last": below}
        if running:
            before, count = {pool: next(parts) for pool in running}, graph("Add", next(parts), np.float32(1))
            if "mean" in before:
                read["mean"] = graph("Add", before["mean"], graph("Div", graph("Sub", below, before["mean"]), count))
            if "max" in before:
                read["max"] = graph(
                    "Where", graph("Equal", count, np.float32(1)), below, graph("Max", below, before["max"])
                )
            after += [*(read[pool] for pool in running), count]
        answer = self._read_out({pool: graph("Squeeze", read[pool], [0]) for pool in self.pools})
        return answer, graph("Squeeze", graph("Concat", *after, axis=2), [0])

    def _scaled(self, x: str) -> str:
        graph, scale = self.graph, self.weights["input_scale"]
        centred = graph("Sub", x, self.weights["input_shift"].astype(self.real))
        return graph.cast(graph("Mul", graph.cast(centred, scale.dtype), scale), np.float32)

    def _layer(self, layer: int, inputs: str, lengths: str, *carried: str) -> list[str]:
        """The operator's results for inputs (steps, batch, inputs): all states, the last one, and an LSTM's memory."""
        units, names = self.settings.hidden[layer], direction_names(self.settings, layer)

        def stacked(role: str) -> Any:
            """(directions, gates x units, rows), with the gates in the operator's order."""
            arrays = np.array([self.weights[f"{role}_{name}"] for name in names])
            by_gate = arrays.reshape(len(names), -1, self.cell.gates, units)[:, :, self.cell.onnx_gates]
            return by_gate.reshape(len(names), -1, self.cell.gates * units).swapaxes(1, 2)

        bias = stacked("bias")
        biases = np.concatenate([bias, stacked("recurrent_bias") if self.cell.has_recurrent_bias else 0 * bias], axis=1)
        attributes: dict[str, Any] = {
            "hidden_size": units,
            "direction": "bidirectional" if len(names) > 1 else "forward",
        }
        if self.settings.cell == "elman":
            attributes["activations"] = [ACTIVATIONS[self.settings.activation]] * len(names)
        if self.cell.has_recurrent_bias:
            attributes["linear_before_reset"] = 1
        operands = inputs, stacked("input"), stacked("recurrent"), biases[..., 0], lengths, *carried
        return self.graph.results(2 + self.cell.has_memory, self.cell.onnx_operator, *operands, **attributes)

    def _read_out(self, read: dict[str, str], baseline: str | None = None) -> str:
        graph, weights = self.graph, self.weights
        out: Any = weights["readout_bias"]
        for pool, states in read.items():
            out = graph("Add", graph("MatMul", states, weights[f"readout_{pool}"]), out)
        if not self.problem.outputs:
            return graph("Softmax", out)
        out = graph("Div", graph.cast(out, self.real), weights["target_scale"].astype(self.real))
        out = graph("Add", out, weights["target_shift"].astype(self.real))
        return graph("Add", out, baseline) if baseline else out

    def output(self, answers: Sequence[str], axes: Shape) -> None:
        """Give out the mean of all networks' answers."""
        graph, problem = self.graph, self.problem
        name, dtype = ("prediction", self.real) if problem.outputs else ("probabilities", np.float32)
        mean = graph("Div", graph("Sum", *answers), dtype(len(answers))) if len(answers) > 1 else answers[0]
        graph.output(name, mean, dtype, [*axes, problem.outputs or problem.classes])

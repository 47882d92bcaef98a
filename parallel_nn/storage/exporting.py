"""A trained Elman network as ONNX: the equations of `models/elman/__init__.py` in standard operators."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.elman.shapes import fed_shape
from parallel_nn.storage.files import publishing
from parallel_nn.storage.onnx_graph import Graph, Shape
from parallel_nn.storage.runs import Run

OPERATORS = {"tanh": "Tanh", "logistic": "Sigmoid", "relu": "Relu"}
MOST_BYTES = 2**31 - 2**20
FAR = 1e4
"""Values this many spreads from zero keep only three digits in float32, so the graph takes and gives float64."""


def write_onnx(path: Path, run: Run, *, step: bool = False, lengths: bool = False) -> dict[str, dict[str, str]]:
    """Write the network over whole patterns, or as one `step`, and return its "inputs" and "outputs" in words.

    With `lengths`, a batch of sequences is padded at their ends, and a second input gives each one's steps.
    """
    if run.model != "elman":
        raise InputError(f"Only Elman networks are exported, and this is a {run.model} model.")
    network = _Network(run)
    if lengths and (step or not network.any_length or run.settings.task == "forecast"):
        raise InputError("--lengths is for whole sequences fed by rows, and not for a --step or a forecast. Drop it.")
    if step and run.settings.task == "forecast":
        raise InputError("A forecast reads a whole window each time, so it has no state to carry. Drop --step.")
    if sum(values.nbytes for values in network.weights.values()) > MOST_BYTES:
        raise InputError("The weights exceed the 2 GiB that an ONNX file can hold. Train a smaller network.")
    if step:
        network.one_step()
    else:
        network.whole_patterns(lengths)
    with publishing(path) as temporary:
        temporary.write_bytes(network.graph.serialised(_metadata(run)))
    return network.graph.ports()


def _metadata(run: Run) -> dict[str, str]:
    encoding = run.encoding
    names = {"classes": encoding.classes, "outputs": encoding.outputs, "features": encoding.features}
    texts = {name: json.dumps(value) for name, value in {**names, "preprocessing": encoding.to_json()}.items() if value}
    return {"task": run.settings.task, "feed": run.settings.feed, **texts}


class _Network:
    def __init__(self, run: Run) -> None:
        self.graph, self.weights = Graph(), dict(run.weights)
        self.settings, self.problem = run.settings, run.problem
        self.inputs = fed_shape(run.settings, run.problem).inputs
        self.any_length = run.settings.feed == "rows" and len(run.problem.shape) > 1
        self.rest = np.float32(0.5 if run.settings.activation == "logistic" else 0)
        weights = self.weights
        levels = np.abs(weights["input_shift"]) + np.abs(run.encoding.tail[-1] if run.encoding.tail else 0)
        targets = np.abs(weights.get("target_shift", 0) * weights.get("target_scale", 0))
        self.real = np.float64 if max(np.max(levels * weights["input_scale"]), np.max(targets)) > FAR else np.float32

    def whole_patterns(self, padded: bool) -> None:
        graph, shape = self.graph, self.problem.shape
        x = graph.input("x", self.real, ["batch", *(["steps", *shape[1:]] if self.any_length else shape)])
        lengths = graph.input("lengths", np.int64, ["batch"]) if padded else None
        if self.settings.feed == "columns" and len(shape) > 1:
            x = graph("Transpose", x, perm=[0, 2, 1, *range(3, len(shape) + 1)])
        x, baseline = graph("Reshape", x, [0, -1, self.inputs]), None
        if self.settings.task == "forecast":
            baseline = graph("Gather", x, -1, axis=1)
            x = graph("Sub", x, graph("Unsqueeze", baseline, [1]))
        states, last = self._layers(graph("Transpose", self._scaled(x), perm=[1, 0, 2]), lengths)
        if self.problem.per_step:
            self._read_out({"last": graph("Transpose", states, perm=[1, 0, 2])}, ["batch", "steps"])
            return
        read = {"last": last}
        if self.settings.readout != "last":  # the states beyond a sequence's end are zero
            counts = graph("Unsqueeze", lengths, [1]) if lengths else graph("Shape", states, end=1)
            total = graph("ReduceSum", states, [0], keepdims=0)
            read["mean"] = graph("Div", total, graph.cast(counts, np.float32))
        self._read_out(read, ["batch"], baseline)

    def one_step(self) -> None:
        """The state is each layer's units less their resting value, then maybe the top's mean and the steps so far.

        So a sequence starts from zeros, whatever the activation.
        """
        graph, hidden = self.graph, self.settings.hidden
        sizes = [*hidden, *([] if self.settings.readout == "last" else [hidden[-1], 1])]
        below = self._scaled(graph.input("x", self.real, ["batch", self.inputs]))
        state = graph.input("state", np.float32, ["batch", sum(sizes)])
        parts = graph.results(len(sizes), "Split", state, sizes, axis=1)
        for layer in range(len(hidden)):
            into, around, bias = self._layer(layer)
            context = graph("MatMul", graph("Add", parts[layer], self.rest), around)
            below = graph(OPERATORS[self.settings.activation], graph("Add", graph("Gemm", below, into, bias), context))
            parts[layer] = graph("Sub", below, self.rest)
        read = {"last": below}
        if self.settings.readout != "last":
            parts[-1] = graph("Add", parts[-1], np.float32(1))
            read["mean"] = parts[-2] = graph("Add", parts[-2], graph("Div", graph("Sub", below, parts[-2]), parts[-1]))
        self._read_out(read, ["batch"])
        graph.output("next_state", graph("Concat", *parts, axis=1), np.float32, ["batch", sum(sizes)])

    def _layer(self, layer: int) -> list[Any]:
        return [self.weights[f"{name}_{layer}"] for name in ("input", "recurrent", "bias")]

    def _scaled(self, x: str) -> str:
        centred = self.graph("Sub", x, self.weights["input_shift"].astype(self.real))
        return self.graph("Mul", self.graph.cast(centred, np.float32), self.weights["input_scale"])

    def _layers(self, states: str, lengths: str | None) -> tuple[str, str]:
        """The top layer's states (steps, batch, units), and each sequence's last one, from inputs laid out alike."""
        graph = self.graph
        batch, ends = graph("Shape", states, start=1, end=2), graph.cast(lengths, np.int32) if lengths else ""
        for layer, units in enumerate(self.settings.hidden):
            into, around, bias = self._layer(layer)
            first = graph("Expand", self.rest, graph("Concat", [1], batch, [units], axis=0))
            operands = states, into.T[None], around.T[None], np.append(bias, np.zeros_like(bias))[None], ends, first
            activations = [OPERATORS[self.settings.activation]]
            states, last = graph.results(2, "RNN", *operands, hidden_size=units, activations=activations)
            states = graph("Squeeze", states, [1])
        return states, graph("Squeeze", last, [0])

    def _read_out(self, read: dict[str, str], axes: Shape, baseline: str | None = None) -> None:
        graph, weights = self.graph, self.weights
        out: Any = weights["readout_bias"]
        for name, states in read.items():
            if f"readout_{name}" in weights:
                out = graph("Add", graph("MatMul", states, weights[f"readout_{name}"]), out)
        if not self.problem.outputs:
            graph.output("probabilities", graph("Softmax", out), np.float32, [*axes, self.problem.classes])
            return
        out = graph("Div", graph.cast(out, self.real), weights["target_scale"].astype(self.real))
        out = graph("Add", out, weights["target_shift"].astype(self.real))
        out = graph("Add", out, baseline) if baseline else out
        graph.output("prediction", out, self.real, [*axes, self.problem.outputs])

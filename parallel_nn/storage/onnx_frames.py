"""The frames of `models.elman.inputs.signals` in ONNX operators. Like the kernel, they are formed in float64."""

import numpy as np

from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.elman import Resolved
from parallel_nn.storage.onnx_graph import Graph


def framed(graph: Graph, x: str, lengths: str, settings: Resolved, weights: Arrays) -> tuple[str, str]:
    """From raw sequences (batch, steps, inputs), their frames (batch, frames, values) and each one's number of them."""
    box = settings.downsample
    frame, hop = settings.frame // box, settings.hop // box
    centred = graph("Sub", graph.cast(x, np.float64), weights["input_shift"])
    scaled = graph("Mul", centred, weights["input_scale"].astype(np.float64))
    sums = graph("Pad", graph("CumSum", scaled, 1), [0, 1, 0, 0, 0, 0])

    beyond = graph("Max", graph("Sub", lengths, settings.frame), 0)
    counts = graph("Add", graph("Div", graph("Add", beyond, settings.hop - 1), settings.hop), 1)
    length, count = (graph("Unsqueeze", each, [1, 2]) for each in (lengths, counts))
    width = graph("Min", length, box)
    last_step = graph("Sub", length, width)

    # Each frame's samples, numbered from the middle of the sequence in halves of a sample: (batch, frames x frame, 1).
    frames = graph("Unsqueeze", graph("Range", 0, graph("ReduceMax", counts, keepdims=0), 1), [1])
    samples = graph("Reshape", graph("Add", graph("Mul", frames, hop), np.arange(frame)), [1, -1, 1])
    halves = graph("Sub", graph("Mul", samples, 2), graph("Add", graph("Mul", count, hop), frame - hop - 1))
    steps = graph("Div", graph("Add", graph("Add", last_step, 1), graph("Mul", halves, box)), 2)
    steps = graph("Max", graph("Min", steps, last_step), 0)

    def box_means(firsts: str) -> str:
        ends, starts = (graph("GatherND", sums, at, batch_dims=1) for at in (graph("Add", firsts, width), firsts))
        return graph("Div", graph("Sub", ends, starts), graph.cast(width, np.float64))

    values = box_means(steps)
    signals = [values]
    if settings.differences:
        before = box_means(graph("Max", graph("Sub", steps, width), 0))
        signals.append(graph("Mul", graph("Sub", values, before), weights["difference_scale"]))
    if settings.anomalies:
        places = graph("Div", graph("Mul", steps, len(weights["anomaly_profile"])), length)
        profile, scale = (graph("GatherND", weights[name], places) for name in ("anomaly_profile", "anomaly_scale"))
        signals.append(graph("Mul", graph("Sub", values, profile), scale))
    together = graph.cast(graph("Concat", *signals, axis=2), np.float32)
    return graph("Reshape", together, [0, -1, frame * len(signals) * len(weights["input_shift"])]), counts

"""Counted flops and bytes of an Elman network's step. A multiply-add is two flops."""

from dataclasses import replace
from typing import Any

from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.elman.layout import Layout
from parallel_nn.models.model import Cost, Problem

UPDATE_FLOPS = 40
"""For one weight, in flops of a product that would take as long: the update is bound by memory and division."""


def counted(settings: Any, problem: Problem, layout: Layout) -> Cost:
    steps, inputs = fed_shape(problem, settings.feed)
    length, hidden = problem.mean_length or steps, settings.hidden
    through_time = settings.rule == "bptt" and settings.truncate != 1
    stages = [
        length * units * ((6 if layer else 4) * below + 4 * layout.layers[layer].contexts)
        + 2 * (length - 1) * units**2 * through_time
        for layer, (below, units) in enumerate(zip((inputs, *hidden), hidden, strict=False))
    ]
    answers = length if problem.per_step else 1
    stages[-1] += 6 * answers * hidden[-1] * layout.outputs * (2 if settings.readout == "both" else 1)
    flops, size = sum(stages), 4.0 * layout.size
    cost = Cost(flops, UPDATE_FLOPS * layout.size, size, size)
    norm = (1, 0.0)
    if settings.partition == "layers":
        shares, passed = tuple(stage / flops for stage in stages), 4 * length * max(hidden[:-1], default=0)
        return replace(cost, swaps=(norm,), stage_shares=shares, stage_bytes=passed)
    if settings.blocks == 1:
        return cost
    states = [(steps - (layer == layout.top), 4.0 * units) for layer, units in enumerate(hidden)]
    outputs = (1, 4 * answers * layout.outputs * settings.blocks)
    errors = [((steps - 1) * through_time, 4.0 * units * settings.blocks) for units in hidden]
    errors += [(1, 4 * length * units * settings.blocks) for units in hidden[:-1]]
    swaps, scatters = (tuple(call for call in calls if call[0]) for calls in ([norm, outputs, *states], errors))
    return replace(cost, swaps=swaps, scatters=scatters)

"""Counted flops and bytes of an Elman network's step. A multiply-add is two flops."""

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
        length * units * ((6 if layer else 4) * below + 4 * units) + 2 * (length - 1) * units**2 * through_time
        for layer, (below, units) in enumerate(zip((inputs, *hidden), hidden, strict=False))
    ]
    answers = length if problem.per_step else 1
    stages[-1] += 6 * answers * hidden[-1] * layout.outputs * (2 if settings.readout == "both" else 1)
    flops, size = sum(stages), 4.0 * layout.size
    if settings.partition == "layers":
        passed = 4 * length * max(hidden[:-1], default=0)
        return Cost(flops, UPDATE_FLOPS * layout.size, size, size, ((1, 0),), tuple(s / flops for s in stages), passed)
    swaps = [(1, 0.0), (1, 4 * answers * layout.outputs * settings.blocks)]  # the norm, and the outputs
    for layer, units in enumerate(hidden):
        is_top = layer == layout.top
        swaps += [(steps - is_top, 4 * units), ((steps - 1) * through_time, 4 * units * settings.blocks)]
        swaps += [] if is_top else [(1, 4 * length * units * settings.blocks)]
    swapping = tuple(swap for swap in swaps if swap[0] and settings.blocks > 1)
    return Cost(flops, UPDATE_FLOPS * layout.size, size, size, swapping)

"""Counted flops and bytes of a step. A multiply-add is two flops."""

from dataclasses import replace
from itertools import chain
from typing import Any

from parallel_nn.kernels.recurrent.records import MUON_ITERATIONS, MUON_PHASES
from parallel_nn.models.elman.inputs.shapes import fed_shape
from parallel_nn.models.elman.optimisers import muon_sharers
from parallel_nn.models.elman.parameters import POOLS, Parameters, layer_sizes, learns_context
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.model import Cost, Problem, UpdateSharing
from parallel_nn.settings.elman import ElmanSettings, Resolved

UPDATE_FLOPS = 40
"""For one weight, in flops of a product that would take as long: the update is bound by memory and division."""
NORM_FLOPS = 10
"""The part of that which goes into the gradient's norm."""
FLOAT_BYTES = 4.0


def layer_flops(settings: ElmanSettings[Any], problem: Problem) -> list[float]:
    """Each layer's, for one pattern.

    A weight takes a multiply-add forward, one for its gradient, and one more if errors pass through it.
    """
    cell, length, flops = CELLS[settings.cell], fed_shape(settings, problem).mean_steps, []
    has_context, through_time = learns_context(settings, problem), settings.rule == "bptt" and settings.truncate != 1
    for layer, (inputs, units) in enumerate(layer_sizes(settings, problem)):
        weight_uses = (
            length * ((3 if layer else 2) * inputs + 2 * units * has_context) + (length - 1) * units * through_time
        )
        flops.append((1 + settings.bidirectional) * units * (2 * cell.gates * weight_uses + length * cell.unit_flops))
    return flops


def muon_flops(settings: ElmanSettings[Any], problem: Problem) -> int:
    """An iteration takes two products of a matrix's short side squared by its long one, and one of the short cubed."""
    flops, has_context = 0, learns_context(settings, problem)
    for inputs, units in layer_sizes(settings, problem):
        short, long = sorted((inputs + units * has_context + 1, CELLS[settings.cell].gates * units))
        flops += (1 + settings.bidirectional) * MUON_ITERATIONS * 2 * short**2 * (2 * long + short)
    return flops


def _sharing(settings: Resolved, parameters: Parameters, updating: float) -> UpdateSharing:
    """Every member of a crew takes the whole norm. In each of Muon's products it reads what the others have formed."""
    serial = NORM_FLOPS * parameters.size / updating
    if settings.optimizer != "muon":
        return UpdateSharing(serial)
    places = list(chain(*parameters.layers.values()))
    sides = [sorted((place.rows, place.columns)) for place in places]
    operands = MUON_ITERATIONS * sum(short * (long + 2 * short) for short, long in sides)
    size = FLOAT_BYTES / 2 if settings.precision == "bfloat16" else FLOAT_BYTES
    return UpdateSharing(serial, min(map(muon_sharers, places)), (MUON_PHASES - 1) * len(places), operands * size)


def counted(settings: Resolved, problem: Problem) -> Cost:
    parameters, shape = Parameters(settings, problem), fed_shape(settings, problem)
    length, hidden = shape.mean_steps, settings.hidden
    through_time = settings.rule == "bptt" and settings.truncate != 1
    stages = layer_flops(settings, problem)
    answers = length if problem.per_step else 1
    stages[-1] += 6 * answers * parameters.directions * hidden[-1] * parameters.outputs * len(POOLS[settings.readout])
    updating = UPDATE_FLOPS * parameters.size + (muon_flops(settings, problem) if settings.optimizer == "muon" else 0)
    flops = sum(stages)
    cost = Cost(flops, updating, FLOAT_BYTES * parameters.gradient_size, FLOAT_BYTES * parameters.size)
    cost = replace(cost, sharing=_sharing(settings, parameters, updating))

    norm = (1, 0.0)
    if settings.partition == "layers":
        passed = FLOAT_BYTES * length * parameters.directions * max(hidden[:-1], default=0)
        return replace(cost, swaps=(norm,), stage_shares=tuple(stage / flops for stage in stages), stage_bytes=passed)
    if settings.blocks == 1:
        return cost
    states = [(shape.steps - (layer == parameters.top), FLOAT_BYTES * units) for layer, units in enumerate(hidden)]
    outputs = (1, FLOAT_BYTES * answers * parameters.outputs * settings.blocks)
    errors = [((shape.steps - 1) * through_time, FLOAT_BYTES * units * settings.blocks) for units in hidden]
    errors += [(1, FLOAT_BYTES * length * units * settings.blocks) for units in hidden[:-1]]
    swaps, scatters = (tuple(call for call in calls if call[0]) for calls in ([norm, outputs, *states], errors))
    return replace(cost, swaps=swaps, scatters=scatters)

"""Counted flops and bytes of a step. A multiply-add is two flops."""

from dataclasses import replace

from parallel_nn.models.elman.cells import CELLS
from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.elman.parameters import POOLS, Matrix, Parameters
from parallel_nn.models.model import Cost, Problem
from parallel_nn.settings.elman import Resolved

UPDATE_FLOPS = 40
"""For one weight, in flops of a product that would take as long: the update is bound by memory and division."""
MUON_ITERATIONS = 5
FLOAT_BYTES = 4.0


def muon_flops(rows: int, columns: int) -> int:
    """Each iteration takes two products of the short side squared by the long, and one of the short side cubed."""
    short, long = sorted((rows, columns))
    return MUON_ITERATIONS * 2 * short**2 * (2 * long + short)


def counted(settings: Resolved, problem: Problem) -> Cost:
    parameters, shape = Parameters(settings, problem), fed_shape(settings, problem)
    length, hidden = shape.mean_steps, settings.hidden
    through_time = settings.rule == "bptt" and settings.truncate != 1
    stages = [
        sum(_direction_flops(settings, place, length, layer > 0, through_time) for place in places)
        for layer, places in parameters.layers.items()
    ]
    answers = length if problem.per_step else 1
    stages[-1] += 6 * answers * parameters.directions * hidden[-1] * parameters.outputs * len(POOLS[settings.readout])
    updating = UPDATE_FLOPS * parameters.size
    if settings.optimizer == "muon":
        updating += sum(
            muon_flops(place.rows, place.columns) for places in parameters.layers.values() for place in places
        )
    flops = sum(stages)
    cost = Cost(flops, updating, FLOAT_BYTES * parameters.gradient_size, FLOAT_BYTES * parameters.size)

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


def _direction_flops(settings: Resolved, place: Matrix, length: float, passes_down: bool, through_time: bool) -> float:
    """Each weight takes a multiply-add forward, one for its gradient, and one more if errors pass through it."""
    sums, inputs, contexts = place.gates * place.units, place.heights["input"], place.heights["recurrent"]
    products = length * sums * ((6 if passes_down else 4) * inputs + 4 * contexts)
    back = 2 * (length - 1) * sums * place.units * through_time
    return products + back + length * place.units * CELLS[settings.cell].unit_flops

"""How many local ranks a job can put to use, when the user has not said. `study` measures what this only guesses."""

import math

from parallel_nn.cluster.routes import Grid
from parallel_nn.models.model import Model

FLOPS = 1e11
BYTES_PER_SECOND = 5e9
MESSAGE_SECONDS = 8e-6
START_SECONDS = 0.3
"""What starting ranks adds to a job."""


def for_training(model: Model, cores: int) -> int:
    cost, steps = model.cost(), model.epochs * model.epoch_steps
    batch = min(model.batch or model.problem.patterns, model.problem.patterns)

    def seconds(ranks: int) -> float:
        grid = Grid.of(ranks, model.lanes, model.parts, pipelined=model.pipelined)
        lanes, parts = max(map(len, grid.lanes)) / model.lanes, max(map(len, grid.parts)) / model.parts
        computing = (batch * cost.pattern_flops * lanes + cost.update_flops) * parts / FLOPS
        hop = 2 * MESSAGE_SECONDS + (cost.partial_bytes + cost.shared_bytes) * parts / BYTES_PER_SECOND
        swapping = sum(calls * (2 * MESSAGE_SECONDS + batch * size / BYTES_PER_SECOND) for calls, size in cost.swaps)
        step = computing + math.ceil(math.log2(grid.rows)) * hop + (grid.columns - 1) * swapping
        return steps * step + (START_SECONDS if ranks > 1 else 0)

    return min(range(1, cores + 1), key=seconds)


def for_prediction(model: Model, patterns: int, cores: int) -> int:
    seconds = patterns * model.cost().pattern_flops / 3 / FLOPS
    return max(1, min(cores, patterns // model.block, int(seconds / (3 * START_SECONDS))))

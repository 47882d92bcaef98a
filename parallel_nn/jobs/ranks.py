"""How many local ranks a training can use, when the user has not said. `study` measures what this only guesses."""

import math

from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Patterns

FLOPS = 1e11
BYTES_PER_SECOND = 5e9
HANDING_BYTES_PER_SECOND = 1e9
MESSAGE_SECONDS = 8e-6
START_SECONDS = 0.3
"""What starting ranks adds to a job."""


def for_training(model: Model, patterns: Patterns, cores: int) -> int:
    cost, steps = model.cost(), model.plan.epochs * model.plan.epoch_steps
    batch = min(model.plan.batch, model.problem.patterns)
    starting = START_SECONDS + (0 if patterns.file else patterns.nbytes / HANDING_BYTES_PER_SECOND)

    def seconds(ranks: int) -> float:
        grid = Grid.of(ranks, model.plan.lanes, model.plan.parts, pipelined=model.plan.pipelined)
        lanes, parts = max(map(len, grid.lanes)) / model.plan.lanes, max(map(len, grid.parts)) / model.plan.parts
        computing = (batch * cost.pattern_flops * lanes + cost.update_flops) * parts / FLOPS
        hop = 2 * MESSAGE_SECONDS + (cost.partial_bytes + cost.shared_bytes) * parts / BYTES_PER_SECOND
        exchanges = cost.swaps + cost.scatters
        swapping = sum(calls * (2 * MESSAGE_SECONDS + batch * size / BYTES_PER_SECOND) for calls, size in exchanges)
        step = computing + math.ceil(math.log2(grid.rows)) * hop + (grid.columns - 1) * swapping
        return steps * step + (starting if ranks > 1 else 0)

    return min(range(1, cores + 1), key=seconds)

"""How many local ranks a training can use, when the user has not said.

This is the cost model with the constants of a usual machine. `study` measures them instead.
"""

import math

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Compute, Curve, Hardware, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import NOMINAL_FLOPS, Workload
from parallel_nn.models.model import Counted
from parallel_nn.models.patterns import Patterns

_COMPUTING, _FREE = Curve([(NOMINAL_FLOPS, 1.0)]), Curve([(1, 0.0)])
_SHARED_MEMORY = Wire.described(latency=8e-6, bandwidth=5e9)
USUAL_MACHINE = Hardware(
    Compute(partial=_COMPUTING, update=_COMPUTING, merge=_FREE, lane_flops=math.inf), _SHARED_MEMORY, _SHARED_MEMORY
)
"""A merge is counted in the bandwidth of the message that brings it."""
START_SECONDS = 0.3
"""What starting ranks adds to a job."""
HANDING_BYTES_PER_SECOND = 1e9
"""The pace at which patterns that are in no file reach the ranks."""


def for_training(model: Counted, patterns: Patterns, cores: int) -> int:
    """The count of ranks, up to `cores`, that is predicted to finish first, their start included."""
    cost_model = CostModel(Workload.of(model), USUAL_MACHINE, model.plan.steps)
    starting = START_SECONDS + (0 if patterns.file else patterns.nbytes / HANDING_BYTES_PER_SECOND)
    seconds = {1: cost_model.seconds_on(1, cores)}
    for ranks in reversed(optimum.candidates(cost_model, cores, cores)[1:]):
        if starting + seconds[1] / ranks >= min(seconds.values()):
            break  # not even a perfect speed-up would win, here or on fewer ranks
        seconds[ranks] = starting + cost_model.seconds_on(ranks, cores)
    return optimum.fastest(seconds)

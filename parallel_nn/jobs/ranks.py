"""How many local ranks a training takes, and by which route they reduce, when the user has not said.

This is the cost model with the constants of a usual machine. `study` measures them instead.
"""

import math
from collections.abc import Hashable, Sequence

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import ASSUMED_BETWEEN, Compute, Curve, Hardware, Wire
from parallel_nn.cost_model.prices import UPDATE_CALLS_SECONDS
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.running import RunSettings

USUAL_FLOPS = 2e11
_COMPUTING, _MERGING = Curve([(USUAL_FLOPS, 1.0)]), Curve([(3e10, 1.0)])
_UPDATING = Curve([(0, UPDATE_CALLS_SECONDS), (USUAL_FLOPS, 1.0)])
_MESSAGE = Curve([(0, 3e-6), (2**14, 8e-6), (1e10, 1.0)])
"""In shared memory. From a few kilobytes on, MPI first asks the receiver."""
_SHARED_MEMORY = Wire(one_way=_MESSAGE, late=_MESSAGE, swap=_MESSAGE, conference=6e-6)
USUAL_MACHINE = Hardware(
    Compute(partial=_COMPUTING, update=_UPDATING, merge=_MERGING, lane_flops=math.inf), _SHARED_MEMORY, ASSUMED_BETWEEN
)
START_SECONDS = 0.3
"""What starting ranks adds to a job."""
HANDING_BYTES_PER_SECOND = 1e9
"""The pace at which patterns that are in no file reach the ranks."""


WORTH_A_NOTE = 1.2
"""Fewer ranks are named if they are predicted to be this many times as fast."""


def strategy_for(model: Model, nodes: Sequence[Hashable], running: RunSettings) -> str:
    """The route for ranks that lie on these nodes: the one that was asked for, the paper's, or else the fastest."""
    return _fastest(_candidates(model, running), nodes)[0]


def for_training(model: Model, patterns: Patterns, running: RunSettings, cores: int) -> int:
    """The count of ranks, up to `cores`, that is predicted to finish first, their start included."""
    routes, work = _candidates(model, running), Workload.of(model)
    starting = START_SECONDS + (0 if patterns.file else patterns.nbytes / HANDING_BYTES_PER_SECOND)
    if not model.plan.shuffled:  # such rules often end early, and without ranks they take threads
        starting *= 2
    if work.steps * work.flops(work.steps, work.lanes, work.parts) / USUAL_FLOPS < starting:
        return 1
    seconds = {1: routes[0].seconds([0])}
    for ranks in reversed(optimum.candidates(routes[0], cores, cores)[1:]):
        if starting + seconds[1] / ranks >= min(seconds.values()):
            break  # not even a perfect speed-up would win, here or on fewer ranks
        seconds[ranks] = starting + _fastest(routes, [0] * ranks)[1]
    return optimum.fastest(seconds)


def fewer_would_be_faster(model: Model, nodes: Sequence[Hashable], running: RunSettings) -> int | None:
    """A power of two of these ranks that is predicted to be clearly faster than all of them, if there is one."""
    routes, counts = _candidates(model, running), [1 << power for power in range((len(nodes) - 1).bit_length())]
    seconds = {count: WORTH_A_NOTE * _fastest(routes, nodes[:count])[1] for count in counts}
    best = optimum.fastest(seconds | {len(nodes): _fastest(routes, nodes)[1]})
    return best if best < len(nodes) else None


def _candidates(model: Model, running: RunSettings) -> list[CostModel]:
    """A star is never faster than a tree by enough to be worth pricing."""
    names: tuple[str, ...] = (running.reduce,)
    if running.reduce == "auto":
        is_paper = isinstance(model.settings, ElmanSettings) and model.settings.preset == "paper"
        names = ("tree",) if is_paper or not model.plan.elementwise else ("tree", "sharded")
    work, dedicated = Workload.of(model), running.dedicated_master
    return [CostModel(work, USUAL_MACHINE, model.plan.steps, name, dedicated) for name in names]


def _fastest(routes: list[CostModel], nodes: Sequence[Hashable]) -> tuple[str, float]:
    return min(((route.strategy, route.seconds(nodes)) for route in routes), key=lambda priced: priced[1])

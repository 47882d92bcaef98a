"""What the jobs that farm out whole trainings share: each training's expected time, and the ranks that are worth it."""

from collections.abc import Collection, Iterable

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train.loop import load_kernels
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.errors import Stopped
from parallel_nn.jobs.ranks import START_SECONDS, USUAL_MACHINE
from parallel_nn.models.model import Counted


def expected_seconds(model: Counted) -> float:
    """Of its training on one rank of a usual machine."""
    return CostModel(Workload.of(model), USUAL_MACHINE, model.plan.steps).seconds([0])


def helpful_ranks(seconds: Collection[float], cores: int) -> int:
    """For trainings of these expected times: all cores, unless one is done before the others have started."""
    return cores if sum(seconds) > 2 * START_SECONDS else 1


def load_kernels_of(team: Team, models: Iterable[Counted]) -> None:
    """Have all ranks load these models' kernels now, so that no training's time includes that."""
    modules = tuple(dict.fromkeys(module for model in models for module in model.plan.kernel_modules))
    if stopped := team.everyone(_load, modules):
        raise stopped


def _load(team: Team, modules: tuple[str, ...]) -> Stopped | None:
    return load_kernels(team, modules, list(map(str, team.find_nodes())))

"""What the master of a launch does: time a training, or measure the cost model's constants."""

import pickle
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from time import perf_counter

from parallel_nn import __version__
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, Progress
from parallel_nn.cluster.running import Placement
from parallel_nn.cost_model.workload import Workload
from parallel_nn.data.dataset import Split
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import Run
from parallel_nn.studies.measure import calibration, links, machine, subsets
from parallel_nn.studies.records import Calibration, Survey, TimedRun


@dataclass(frozen=True)
class Job:
    """A training, as a launch is told of it."""

    model: str
    settings: ModelSettings
    data: Path
    """A pickled `Split`."""
    patterns: int
    steps: int
    running: RunSettings

    def load(self) -> Split:
        data: Split = pickle.loads(self.data.read_bytes())
        return replace(data, train=subsets.stratified(data.train, self.patterns))

    @property
    def untimed_steps(self) -> int:
        return min(self.steps, max(3, self.steps // 10))

    def train(self, team: Team, data: Split, steps: int, listener: Listener | None = None) -> Run:
        return train(
            self.model,
            self.settings,
            data,
            running=self.running,
            placement=Placement(team=team),
            listener=listener,
            steps=steps,
            review=False,
        )


def warm_up(job: Job, team: Team) -> Survey:
    """A few steps, which compile the kernels and bring the files into the hosts' caches."""
    job.train(team, job.load(), job.untimed_steps)
    return team.everyone(machine.survey)


def timed_run(job: Job, team: Team) -> TimedRun:
    """A few steps that bring code and buffers into memory, and then the timed training."""
    data, progress_at = job.load(), []

    def listen(event: Note | Progress) -> None:
        if isinstance(event, Progress):
            progress_at.append(perf_counter())

    job.train(team, data, job.untimed_steps, listen)
    run = job.train(team, data, job.steps)
    return TimedRun(
        seconds=run.log.seconds,
        steps=run.log.step,
        weights_sha256=run.figures["weights_sha256"],
        timings=run.log.timings,
        settings=asdict(run.settings),
        workload=Workload.of(untrained(job.model, job.settings, data)),
        place=team.everyone(machine.survey),
        versions=_versions(),
        working_seconds=perf_counter() - progress_at[0],
    )


def calibration_run(job: Job, counts: Sequence[int], crowd: int, team: Team) -> Calibration:
    data = job.load()
    team.everyone(Team.set_timeout, job.running.timeout)
    return calibrate(team, untrained(job.model, job.settings, data), data.train, job.steps, counts, crowd)


def calibrate(
    team: Team, model: Model, patterns: Patterns, steps: int, counts: Sequence[int], crowd: int
) -> Calibration:
    """The constants for a training of `steps` steps, none of which runs across ranks here.

    The master times the shares of these rank counts alone, and then its whole node works on the share of `crowd` ranks.
    """
    place, state = team.everyone(machine.survey), model.initial(patterns)
    home = place.hosts[0]
    near = [rank for rank, host in enumerate(place.hosts) if host == home][: place.hardware[home].cores]
    far = [rank for rank, host in enumerate(place.hosts) if host != home]
    compute = calibration.time_shares(model, state, patterns, counts, steps)
    if len(near) > 1:
        share = calibration.Share.of(model, state, patterns, crowd)
        compute = replace(compute, crowd=len(near), crowding=team.everyone(calibration.crowding, near, share=share))
    sizes = links.sizes_for(model.cost())
    within, between = (team.everyone(links.probe, others[-1], sizes) if others else None for others in (near[1:], far))
    return Calibration(compute=compute, within=within, between=between, place=place)


def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "numba", "mpi4py")}
    return {"parallel_nn": __version__, "python": platform.python_version(), **libraries}

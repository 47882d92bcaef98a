"""What the master of a launch does: time a training or a recall, calibrate the cost model, or seek a target."""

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
from parallel_nn.jobs import prediction, ranks
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import Run, TrainingLog
from parallel_nn.studies.measure import calibration, links, machine, recall, subsets, target
from parallel_nn.studies.records import Calibration, Search, Survey, TimedRun, Trial

LEAST_SECONDS, REPEATING_SECONDS = 0.1, 0.4
"""A training is repeated until its steps have taken the first in all, or the repeats with their set-up the second."""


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
    probes: int | None = None
    """Set if recall is timed."""

    def load(self) -> Split:
        data: Split = pickle.loads(self.data.read_bytes())
        return replace(data, train=subsets.stratified(data.train, self.patterns))

    @property
    def untimed_steps(self) -> int:
        return min(self.steps, max(3, self.steps // 10))

    def train(
        self, team: Team, data: Split, steps: int | None, listener: Listener | None = None, review: bool = False
    ) -> Run:
        return train(
            self.model,
            self.settings,
            data,
            running=self.running,
            placement=Placement(team=team),
            listener=listener,
            steps=steps,
            review=review,
        )


def warm_up(job: Job, team: Team) -> Survey:
    """A few steps, which compile the kernels and bring the files into the hosts' caches."""
    if job.probes:
        _warm_memory(job, team, job.load())
    else:
        job.train(team, job.load(), job.untimed_steps)
    return team.everyone(machine.survey)


def timed_run(job: Job, team: Team) -> TimedRun:
    """A few steps that bring code and buffers into memory, and then the timed training."""
    data, place, progress_at = job.load(), team.everyone(machine.survey), []
    model = untrained(job.model, job.settings, data)
    route = ranks.strategy_for(model, place.hosts, job.running)
    job = replace(job, running=RunSettings.pick(asdict(job.running) | {"reduce": route}))

    def listen(event: Note | Progress) -> None:
        if isinstance(event, Progress):
            progress_at.append(perf_counter())

    job.train(team, data, job.untimed_steps, listen)
    began, logs = perf_counter(), list[TrainingLog]()
    while not logs or (sum(log.seconds for log in logs) < LEAST_SECONDS and perf_counter() < began + REPEATING_SECONDS):
        run = job.train(team, data, job.steps)
        logs.append(run.log)
    typical = sorted(logs, key=lambda log: log.seconds)[len(logs) // 2]
    return TimedRun(
        seconds=typical.seconds,
        steps=typical.step,
        weights_sha256=run.weights_sha256,
        timings=typical.timings,
        settings=asdict(run.settings),
        workload=Workload.of(model),
        place=place,
        versions=_versions(),
        working_seconds=perf_counter() - progress_at[0],
        route=route,
        repetitions=len(logs),
    )


def timed_recall(job: Job, team: Team) -> TimedRun:
    assert job.probes
    data, began = job.load(), perf_counter()
    memory = prediction.loaded(_warm_memory(job, team, data))
    timed = recall.timed(team, memory, recall.probes_of(data.train, job.probes))
    return TimedRun(
        seconds=timed.seconds,
        steps=1,
        weights_sha256=timed.sha256,
        timings=timed.timings,
        settings=asdict(memory.settings),
        workload=Workload.of(recall.RecallWork(memory, job.probes)),
        place=team.everyone(machine.survey),
        versions=_versions(),
        working_seconds=perf_counter() - began,
        route="tree",
        repetitions=1,
    )


def _warm_memory(job: Job, team: Team, data: Split) -> Run:
    """Store the patterns, and have every rank recall a chunk."""
    stored = job.train(team, data, None)
    memory = prediction.loaded(stored)
    recall.timed(team, memory, recall.probes_of(data.train, team.size * memory.chunk))
    return stored


def seek_target(job: Job, aim: Search, most_epochs: int, team: Team) -> Search:
    """`aim` with its trials."""
    data = job.load()

    def trial(epochs: int) -> Trial:
        settings = job.settings.pick(asdict(job.settings) | {"epochs": epochs})
        run = replace(job, settings=settings).train(team, data, None, review=True)
        return Trial(epochs, run.log.step, run.figures["test_accuracy"], run.weights_sha256)

    return replace(aim, trials=target.search(trial, aim.accuracy, most_epochs))


def calibration_run(job: Job, counts: Sequence[int], crowd: int, team: Team) -> Calibration:
    data = job.load()
    team.everyone(Team.set_timeout, job.running.timeout)
    if job.probes:
        work = recall.RecallWork(prediction.loaded(_warm_memory(job, team, data)), job.probes)
        return calibrate(team, work, recall.probes_of(data.train, job.probes), 1, counts, crowd)
    model = untrained(job.model, job.settings, data)
    return calibrate(team, model, data.train, min(job.steps, model.plan.steps), counts, crowd)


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

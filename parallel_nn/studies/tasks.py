"""What the master of a launch does: time a training, or measure the cost model's constants."""

import pickle
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

from parallel_nn import __version__
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Note, Progress
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Split
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.studies import links, machine, rehearsal, sizes
from parallel_nn.studies.workload import Workload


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
        return replace(data, train=sizes.some(data.train, self.patterns))


def timed_run(job: Job, timed: bool, team: Team) -> dict[str, Any]:
    """A few steps that bring code and buffers into memory and then, unless this is the warm-up, the timed training."""
    data, first_step = job.load(), []

    def listen(event: Note | Progress) -> None:
        if isinstance(event, Progress):
            first_step.append(perf_counter())

    options: dict[str, Any] = {
        "running": job.running,
        "placement": Placement(team=team),
        "review": False,
        "listener": listen,
    }
    train(job.model, job.settings, data, steps=min(job.steps, max(3, job.steps // 10)), **options)
    if not timed:
        return {"place": team.everyone(machine.survey)}
    run = train(job.model, job.settings, data, steps=job.steps, **options)
    return {
        "seconds": run.log.seconds,
        "steps": run.log.step,
        "weights_sha256": run.figures["weights_sha256"],
        "timings": run.log.timings,
        "settings": asdict(run.settings),
        "workload": asdict(Workload.of(untrained(job.model, job.settings, data))),
        "place": team.everyone(machine.survey),
        "versions": _versions(),
        "working_seconds": perf_counter() - first_step[0],
    }


def calibration(job: Job, counts: Sequence[int], crowd: int, team: Team) -> dict[str, Any]:
    data = job.load()
    team.everyone(Team.set_timeout, job.running.timeout)
    return calibrate(team, untrained(job.model, job.settings, data), data.train, job.steps, counts, crowd)


def calibrate(
    team: Team, model: Model, patterns: Patterns, steps: int, counts: Sequence[int], crowd: int
) -> dict[str, Any]:
    """The constants for a training of `steps` steps, none of which runs across ranks here.

    The master times the shares of these rank counts alone, and then its whole node works on the share of `crowd` ranks.
    """
    place, state = team.everyone(machine.survey), model.initial(patterns)
    home = place["hosts"][0]
    near = [rank for rank, host in enumerate(place["hosts"]) if host == home][: place["hardware"][home]["cores"]]
    far = [rank for rank, host in enumerate(place["hosts"]) if host != home]
    found = rehearsal.rehearse(model, state, patterns, counts, steps)
    found.update(place=place, crowd=len(near), crowding=1.0)
    if len(near) > 1:
        share = rehearsal.Share.of(model, state, patterns, crowd)
        found["crowding"] = team.everyone(rehearsal.crowd, near, share=share)
    for name, others in (("within", near[1:]), ("between", far)):
        found[name] = team.everyone(links.probe, others[-1], links.sizes_for(model.cost())) if others else None
    return found


def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "numba", "mpi4py")}
    return {"parallel_nn": __version__, "python": platform.python_version(), **libraries}

"""Where the ranks run, and on what."""

import os
import platform
from collections.abc import Iterable
from pathlib import Path

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import mpi_init
from parallel_nn.resources.cores import usable_cores
from parallel_nn.studies.records import Host, Survey


def survey(team: Team) -> Survey:
    """On every rank. The master gets each rank's host and binding, each host's hardware, and the MPI library."""
    host, cpus = platform.node(), sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    places = team.broadcast(team.gather((host, cpus)))
    neighbours = [rank for rank, (name, _) in enumerate(places) if name == host]
    allocation = {cpu for rank in neighbours for cpu in places[rank][1]}
    hardware = team.gather({host: _hardware(allocation)} if team.rank == neighbours[0] else {})
    return Survey(
        hosts=[name for name, _ in places],
        binding=[spans(bound) for _, bound in places],
        hardware={name: facts for each in hardware for name, facts in each.items()},
        mpi=mpi_init.library_name() if team.size > 1 else None,
    )


def spans(numbers: Iterable[int]) -> str:
    """Ascending numbers as "0-3,8"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ",".join("-".join(map(str, run)) for run in runs)


def _hardware(allocation: set[int]) -> Host:
    import psutil

    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    return Host(processor, _cores(allocation), psutil.virtual_memory().total, platform.platform())


def _cores(allocation: set[int]) -> int:
    """The usable cores of all of a host's ranks together, since a bound rank sees only its own."""
    if not allocation:
        return usable_cores()
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allocation)
    try:
        return usable_cores()
    finally:
        os.sched_setaffinity(0, own)

"""Checks of this machine and its MPI, each with the cure for its failure."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn import kernels
from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import environment, mpi_init
from parallel_nn.cluster.launch.mpiexec import local_launcher
from parallel_nn.errors import ForeseenError
from parallel_nn.kernels import cache
from parallel_nn.resources.cores import usable_cores

SHARED_BYTES_A_RANK = 16 << 20


@dataclass(frozen=True)
class Finding:
    check: str
    found: str
    cure: str | None = None
    """Set if the check failed."""


def findings(team: Team | None) -> Iterator[Finding]:
    """Under a launcher, `team` is checked; otherwise two ranks are started."""
    launch = environment.current_launch()
    launcher = launch.launcher if launch else " ".join(local_launcher())
    yield Finding("launcher", launcher or "none", None if launcher else environment.GET_MPI)
    ranks: list[dict[str, Any]] = []
    if launcher:
        try:
            ranks = running.run(_survey, running.Placement(team=team) if team else running.Placement(2), timeout=30)
        except ForeseenError as error:
            cure = f"Use an mpiexec and a library of the same MPI. {environment.GET_MPI}"
            yield Finding("exchange", str(error), cure)
    yield from _mpi_findings(ranks) if ranks else ()
    yield Finding("cores", f"{usable_cores()} usable, of {os.cpu_count()} hardware threads")
    threads = max(rank["threads"] for rank in ranks) if ranks else _blas_threads()
    cure = "Set your BLAS's own variable for the number of threads to 1."
    yield Finding("threads", f"{threads} for BLAS in each rank", cure if threads > 1 else None)
    yield from (_instructions(), *_shared_memory(), _kernel_cache())


def _survey(team: Team) -> list[dict[str, Any]]:
    return team.everyone(_describe_rank)


def _describe_rank(team: Team) -> list[dict[str, Any]]:
    """Each slave takes a message from the master and sends it back changed."""
    sent, back = np.arange(1 << 14), np.empty(1 << 14, int)
    intact = True
    for slave in range(1, team.size) if team.is_master else ():
        team.link.send(slave, sent)
        team.link.receive(slave, back)
        intact &= np.array_equal(back, sent + slave)
    if not team.is_master:
        team.link.receive(0, back)
        team.link.send(0, back + team.rank)
    library = {"library": mpi_init.library_name(), "path": mpi_init.library_path()}
    watched = team.watchdog is not None and team.watchdog.is_running
    facts = {"host": platform.node(), "intact": intact, "watched": watched}
    return team.gather(library | facts | {"threads": _blas_threads()})


def _mpi_findings(ranks: list[dict[str, Any]]) -> Iterator[Finding]:
    master, names = ranks[0], sorted({rank["library"] for rank in ranks})
    cure = "Load the same MPI on every host." if len(names) > 1 else None
    yield Finding("library", f"{' and '.join(names)}, from {master['path'] or 'an unknown file'}", cure)
    modules = [name for name in os.environ.get("LOADEDMODULES", "").split(":") if "mpi" in name.lower()]
    shadowed = modules and Path(master["path"] or "/").is_relative_to(Path(sys.prefix).resolve())
    cure = "The MPI in this Python environment hides the module's. Run `pip uninstall mpich`, or unload the module."
    yield Finding("module", ", ".join(modules) or "no MPI module is loaded", cure if shadowed else None)
    hosts = len({rank["host"] for rank in ranks})
    found = f"{len(ranks)} ranks on {hosts} host(s); 128 kB sent to each and back"
    yield Finding("exchange", found, None if master["intact"] else "Messages arrive damaged. Try another MPI.")
    watched = all(rank["watched"] for rank in ranks)
    cure = "This MPI lacks MPI_THREAD_MULTIPLE, so a silent rank would hang the job. Use a build that has it."
    yield Finding("watchdog", "running" if watched else "not running", None if watched else cure)


def _blas_threads() -> int:
    from threadpoolctl import threadpool_info

    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)


def _instructions() -> Finding:
    present = [name for name in ("avx2", "fma", "avx512f", "avx512vpopcntdq", "neon") if kernels.compiler.has(name)]
    slow = platform.machine().lower() in ("x86_64", "amd64") and "fma" not in present
    cure = "Without fused multiply-adds the kernels are very slow. Unset NUMBA_CPU_*, or give a VM the host's CPU type."
    return Finding("vector instructions", ", ".join(present) or "none known", cure if slow else None)


def _shared_memory() -> Iterator[Finding]:
    if Path("/dev/shm").is_dir():
        free = shutil.disk_usage("/dev/shm").free
        cure = "Delete stale files in /dev/shm, or enlarge it (docker run --shm-size=1g)."
        short = free < SHARED_BYTES_A_RANK * usable_cores()
        yield Finding("shared memory", f"{free / 1e6:,.0f} MB free in /dev/shm", cure if short else None)


def _kernel_cache() -> Finding:
    if cache.is_kept():
        return Finding("kernel cache", str(cache.root()))
    cure = "Set PARALLEL_NN_CACHE to a folder that you can write, or every run compiles its kernels again."
    return Finding("kernel cache", "no writable folder", cure)

"""Checks of this machine and its MPI, each with the cure for its failure."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parallel_nn import kernels
from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import environment, mpi_init
from parallel_nn.cluster.launch.mpiexec import local_launcher
from parallel_nn.errors import ForeseenError
from parallel_nn.kernels import cache
from parallel_nn.resources import memory
from parallel_nn.resources.cores import usable_cores

SHARED_BYTES_A_RANK = 16 << 20
ASKING_SECONDS = 3.0
"""How long another program gets to say how it is set up."""


@dataclass(frozen=True)
class Finding:
    check: str
    found: str
    cure: str | None = None
    """Set if the check failed."""


@dataclass(frozen=True, kw_only=True)
class RankFacts:
    host: str
    library: str
    library_path: str | None
    blas_threads: int
    is_watched: bool
    messages_intact: bool
    """Known to the master only."""


def findings(team: Team | None) -> Iterator[Finding]:
    """Under a launcher, `team` is checked; otherwise two ranks are started."""
    launch = environment.current_launch()
    launcher = launch.launcher if launch else " ".join(local_launcher())
    yield Finding("launcher", launcher or "none", None if launcher else environment.GET_MPI)
    ranks: list[RankFacts] = []
    if launcher:
        try:
            ranks = running.run(_survey, running.Placement(team=team) if team else running.Placement(2), timeout=30)
        except ForeseenError as error:
            cure = f"Use an mpiexec and a library of the same MPI. {environment.GET_MPI}"
            yield Finding("exchange", str(error), cure)
    if ranks:
        yield from _mpi_findings(ranks)
    yield from site_findings(ranks[0].library if ranks else "")
    yield Finding("cores", f"{usable_cores()} usable, of {os.cpu_count()} hardware threads")
    free, total = memory.free_bytes() / memory.GB, memory.total_bytes() / memory.GB
    yield Finding("memory", f"{free:,.1f} GB free of {total:,.1f} GB, which the ranks of this host share")
    threads = max(rank.blas_threads for rank in ranks) if ranks else _blas_threads()
    cure = "Set your BLAS's own variable for the number of threads to 1."
    yield Finding("threads", f"{threads} for BLAS in each rank", cure if threads > 1 else None)
    yield from (_instructions(), *_shared_memory(), kernel_cache())


def _survey(team: Team) -> list[RankFacts]:
    return team.everyone(_describe_rank)


def _describe_rank(team: Team) -> list[RankFacts]:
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
    facts = RankFacts(
        host=platform.node(),
        library=mpi_init.library_name(),
        library_path=mpi_init.library_path(),
        blas_threads=_blas_threads(),
        is_watched=team.watchdog.is_running if team.watchdog else team.size == 1,
        messages_intact=intact,
    )
    return team.gather(facts)


def _mpi_findings(ranks: list[RankFacts]) -> Iterator[Finding]:
    master, names = ranks[0], sorted({rank.library for rank in ranks})
    cure = "Load the same MPI on every host." if len(names) > 1 else None
    yield Finding("library", f"{' and '.join(names)}, from {master.library_path or 'an unknown file'}", cure)
    modules = _mpi_modules()
    shadowed = modules and Path(master.library_path or "/").is_relative_to(Path(sys.prefix).resolve())
    cure = "The MPI in this Python environment hides the module's. Run `pip uninstall mpich`, or unload the module."
    yield Finding("module", ", ".join(modules) or "no MPI module is loaded", cure if shadowed else None)
    found = f"{len(ranks)} ranks on {len({rank.host for rank in ranks})} host(s); 128 kB sent to each and back"
    yield Finding("exchange", found, None if master.messages_intact else "Messages arrive damaged. Try another MPI.")
    watched = all(rank.is_watched for rank in ranks)
    cure = (
        "Without MPI_THREAD_MULTIPLE a silent rank would hang the job. "
        f"Use a build that has it, and leave {mpi_init.THREAD_LEVEL_VARIABLE} unset."
    )
    yield Finding("watchdog", "running" if watched else "not running", None if watched else cure)


def site_findings(library: str) -> Iterator[Finding]:
    """What a site's own software means for the MPI library of this name. Software that is absent gives no finding."""
    is_open_mpi = environment.OPEN_MPI in library
    if cray := [module for module in _mpi_modules() if module.startswith("cray-mpich")]:
        has_abi = any(module.startswith("cray-mpich-abi") for module in cray)
        yield Finding("Cray MPICH", ", ".join(cray), None if has_abi else environment.USE_CRAY_ABI)
    if is_open_mpi and (build := _output_of("ucx_info", "-v")):
        cure = (
            "Open MPI leaves such a UCX unused beside the watchdog's thread, and takes a slower network. Use a UCX "
            f"built with --enable-mt, or set {mpi_init.THREAD_LEVEL_VARIABLE}=funneled to do without the watchdog."
        )
        has_threads = "--enable-mt" in build
        yield Finding("UCX", f"built {'with' if has_threads else 'without'} threads", None if has_threads else cure)
    if library and (default := re.search(r"^MpiDefault *= *(.+)", _output_of("scontrol", "show", "config"), re.M)):
        needed = "cray_shasta" if "CRAY" in library else "pmix" if is_open_mpi else "pmi2"
        found = f"this library needs --mpi={needed} (SLURM_MPI_TYPE={needed} for the scripts in launch/)"
        yield Finding("srun", f"{found}; the site's default is {default[1].replace('(null)', 'none')}")


def _mpi_modules() -> list[str]:
    return [name for name in os.environ.get("LOADEDMODULES", "").split(":") if "mpi" in name.lower()]


def _output_of(*command: str) -> str:
    """Empty if the program is missing, fails or is slow."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=ASKING_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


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


def kernel_cache() -> Finding:
    """Check every file of the cache against its checksum. Damaged kernels are removed, which is their cure."""
    if not cache.is_kept():
        cure = "Set PARALLEL_NN_CACHE to a folder that you can write, or every run compiles its kernels again."
        return Finding("kernel cache", "no writable folder", cure)
    damaged = cache.discard_damaged()
    state = f"{damaged} damaged kernel(s) were removed, and will be compiled again" if damaged else "all intact"
    return Finding("kernel cache", f"{cache.root()}: {state}")

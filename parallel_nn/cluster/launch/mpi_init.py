"""Joining a team of ranks, and leaving it together."""

import faulthandler
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from parallel_nn.cluster.comm.point_to_point import poll
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import environment
from parallel_nn.cluster.launch.environment import MPICH, OPEN_MPI, Launch
from parallel_nn.cluster.launch.process import print_error
from parallel_nn.cluster.launch.signals import StopRequest
from parallel_nn.cluster.launch.watchdog import Report, Watchdog
from parallel_nn.errors import InputError
from parallel_nn.kernels import loading

T = TypeVar("T")
THREAD_LEVEL_VARIABLE = "MPI4PY_RC_THREAD_LEVEL"
START_SECONDS = 600.0
END_SECONDS = 30.0


def in_world(launch: Launch, lead: Callable[[Team], int], stop: StopRequest, report: Report) -> int:
    """Start MPI, work in a team of all the launcher's ranks, and end MPI. Returns the exit status of `lead`."""
    try:
        with _deadline(START_SECONDS):
            mpi = _start_mpi(launch)
            team = _form(mpi.COMM_WORLD, stop, report) if mpi.COMM_WORLD.size > 1 else Team(stop=stop)
            _unname_shared_memory()
    except InputError as error:
        # Only rank 0 fails, since a launcher that saw another fail first might kill it before it has spoken. But
        # without a size from the launcher, rank 0 may not know that anything is amiss.
        if launch.rank != 0 and launch.size is not None:
            return 0
        report(error)
        return error.exit_status
    status = _work(team, lead) if team.size > 1 else lead(team)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    with _deadline(END_SECONDS):
        mpi.Finalize()
    return status


def in_communicator(comm: Any, lead: Callable[[Team], T], stop: StopRequest) -> T:
    """Form a team from a user's communicator. Every rank gets the result of the master's `lead`, or its error."""

    def guarded(team: Team) -> tuple[Any, Exception | None]:
        try:
            return lead(team), None
        except Exception as error:
            if team.engaged:
                raise
            return None, error

    result, error = _work(_form(comm, stop, print_error), guarded)
    if error:
        raise error
    return result


def library_name() -> str:
    """The MPI library that this rank has loaded."""
    from mpi4py import MPI

    return " ".join(MPI.Get_library_version().replace("\0", "").splitlines()[0].split(",")[0].split())


def library_path() -> str | None:
    """Its file, where the system tells."""
    return next((str(path) for path in _mapped_files() if path.name.startswith("libmpi")), None)


def _unname_shared_memory() -> None:
    """MPICH leaves its shared memory behind if the job is killed. All ranks have it mapped, so it needs no name."""
    for path in _mapped_files():
        if path.match("/dev/shm/mpich_shm_*"):
            path.unlink(missing_ok=True)


def _mapped_files() -> list[Path]:
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="replace").splitlines() if maps.exists() else []
    return [Path(name) for name in dict.fromkeys(line[line.index("/") :] for line in lines if "/" in line)]


def _start_mpi(launch: Launch) -> Any:
    environment.choose_library(launch)
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=False)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"No MPI library could be loaded ({reason}). {environment.GET_MPI}") from None
    started = f"{launch.size} processes" if launch.size else f"this process as rank {launch.rank}"
    mismatch = f"{launch.launcher} started {started}, but {library_name()} cannot join the job."
    vendor = MPI.get_vendor()[0]
    # These pairs would abort inside the library, with no word of the cause.
    if (vendor == OPEN_MPI and launch.is_plain_srun) or (vendor == MPICH and "OMPI_COMM_WORLD_SIZE" in os.environ):
        raise InputError(f"{mismatch} {launch.cure()}")
    # The watchdog needs all threads to call MPI. mpi4py's own variable lets a user do without both.
    is_funneled = os.environ.get(THREAD_LEVEL_VARIABLE, "multiple") != "multiple"
    MPI.Init_thread(MPI.THREAD_FUNNELED if is_funneled else MPI.THREAD_MULTIPLE)
    if not launch.fits(MPI.COMM_WORLD.size):
        MPI.Finalize()
        raise InputError(f"{mismatch} Each process would run alone as rank 0. {launch.cure()}")
    return MPI


def _form(comm: Any, stop: StopRequest, report: Report) -> Team:
    """A team on two copies of the communicator, so that heartbeats never mix with the work's messages."""
    (for_work, first), (for_watchdog, second) = comm.Idup(), comm.Idup()
    poll(first.Test)
    poll(second.Test)
    return Team(for_work, Watchdog(for_watchdog, report), stop)


def _work(team: Team, lead: Callable[[Team], T]) -> T:
    """Lead or serve, and then leave together. An exception on any rank aborts the job."""
    assert team.watchdog
    try:
        if team.is_master:
            result = lead(team)
            team.dismiss(result)
        else:
            with loading.giving_up_when(team.stop.is_asked):
                result = team.serve()
        team.watchdog.fall_silent()
        team.gather(None)
    except BaseException as error:
        team.watchdog.fail(error)
    team.close()
    return result


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Exit if a call that no watchdog can guard, and that may hold the GIL, does not return."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()

"""Joining a team of ranks, and leaving it together."""

import faulthandler
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from parallel_nn.cluster.comm.point_to_point import poll
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import environment, signals
from parallel_nn.cluster.launch.environment import Launch
from parallel_nn.cluster.launch.watchdog import Watchdog, print_error
from parallel_nn.errors import InputError

START_SECONDS = 600.0
END_SECONDS = 30.0


def take_part(launch: Launch, lead: Callable[[Team], int]) -> NoReturn:
    """Be one of a launcher's ranks. The master calls `lead`, the others serve it, and all exit with its status."""
    stop = signals.StopRequest()
    signals.handle(stop)
    try:
        with _deadline(START_SECONDS):
            mpi = _start_mpi(launch)
            team = _form(mpi.COMM_WORLD)
            _unname_shared_memory()
    except InputError as error:
        if launch.rank == 0:
            print_error(error)
        # Only rank 0 fails, since a launcher that saw another fail first might kill it before it has spoken.
        sys.exit(error.exit_status if launch.rank == 0 else 0)
    team.stop = stop
    status = _work(team, lead)
    sys.stdout.flush()
    sys.stderr.flush()
    with _deadline(END_SECONDS):
        mpi.Finalize()
    gc.freeze()  # collecting numba's objects one by one would only delay the end
    sys.exit(status)


def within(comm: Any, lead: Callable[[Team], Any]) -> Any:
    """Form a team from a user's communicator. Every rank gets the result of the master's `lead`, or its error."""

    def guarded(team: Team) -> tuple[Any, Exception | None]:
        try:
            return lead(team), None
        except Exception as error:
            if team.engaged:
                raise
            return None, error

    result, error = _work(_form(comm), guarded)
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
    mismatch = f"{launch.launcher} started {launch.size} processes, but {library_name()} cannot join them."
    is_open_mpi = MPI.get_vendor()[0] == "Open MPI"
    # These pairs would abort inside the library, with no word of the cause.
    if (is_open_mpi and launch.family is None) or ("OMPI_COMM_WORLD_SIZE" in os.environ and _is_mpich(MPI)):
        raise InputError(f"{mismatch} {environment.cure(launch)}")
    MPI.Init_thread(MPI.THREAD_MULTIPLE)
    if MPI.COMM_WORLD.size != launch.size:
        MPI.Finalize()
        raise InputError(f"{mismatch} Each would run alone as rank 0. {environment.cure(launch)}")
    return MPI


def _is_mpich(mpi: Any) -> bool:
    return mpi.get_vendor()[0] == "MPICH"


def _form(comm: Any) -> Team:
    (work, first), (watch, second) = comm.Idup(), comm.Idup()
    poll(first.Test)
    poll(second.Test)
    return Team(work, Watchdog(watch))


def _work(team: Team, lead: Callable[[Team], Any]) -> Any:
    assert team.watchdog
    try:
        if team.is_master:
            result = lead(team)
            team.dismiss(result)
        else:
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

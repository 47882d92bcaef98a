"""Running a task on a master and its slaves, however they come about."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from parallel_nn.cluster.blas import one_thread
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cluster.launch import environment, mpi_init, signals
from parallel_nn.cluster.launch.mpiexec import LaunchCommand, local_launcher
from parallel_nn.cluster.launch.signals import StopRequest
from parallel_nn.errors import InputError, RankLost, setting
from parallel_nn.kernels import cache as kernel_cache
from parallel_nn.kernels import loading
from parallel_nn.resources.cores import usable_cores

T = TypeVar("T")
RESTARTS = 3
MOST_LOCAL_RANKS = 1024
NO_LAUNCHER = Note(f"No mpiexec was found, so this runs sequentially. {environment.GET_MPI}")


@dataclass(frozen=True)
class Placement:
    """Where a task runs."""

    ranks: int | None = None
    """Ranks to start on this machine. 1 is the sequential run, and None leaves the number to the job."""
    comm: Any = None
    """Instead, a user's communicator, all of whose ranks make the same call."""
    team: Team | None = None
    """Instead, the team of which this process is the master."""

    def __post_init__(self) -> None:
        if self.ranks is None:
            return
        if not hasattr(self.ranks, "__index__") or self.ranks < 1:
            raise InputError(f"The number of ranks must be a whole number from 1, not {self.ranks!r}.")
        if self.started and self.started != self.ranks:
            asked = f"{self.ranks} ranks were asked for, but the launcher started {self.started}."
            raise InputError(f"{asked} Drop {setting('n_ranks')}.")
        if not self.started and self.ranks > MOST_LOCAL_RANKS:
            limit = f"{setting('n_ranks')} starts at most {MOST_LOCAL_RANKS} ranks, all on this machine."
            raise InputError(f"{limit} Use mpiexec or srun.")

    @property
    def started(self) -> int | None:
        """The number of ranks that run already."""
        return self.team.size if self.team else None if self.comm is None else self.comm.size

    def settled(self, helpful: Callable[[int], int]) -> "Placement":
        """With an open number of ranks filled in as `helpful(usable cores)`."""
        if self.ranks or self.started:
            return self
        return replace(self, ranks=1 if environment.current_launch() else helpful(usable_cores()))


def run(
    task: Callable[[Team], T],
    placement: Placement,
    listener: Listener | None = None,
    *,
    timeout: float | None = None,
    resumable: bool = False,
    interruptible: bool = False,
) -> T:
    """The result of `task(team)` on the master. The task and its result are pickled if ranks are started for it.

    A resumable task is told of stop signals through `team.stop`, and is started again if it loses a rank. An
    interruptible one is told of the first Ctrl-C in the same way.
    """
    listener = listener or ignore
    stop = placement.team.stop if placement.team else StopRequest()
    lead = partial(_lead, task, timeout)

    def lead_here(team: Team) -> T:
        team.tell, team.stop = listener, stop
        return lead(team)

    noting = signals.handled(stop) if resumable else signals.first_interrupt(stop) if interruptible else nullcontext()
    with noting:
        if placement.comm is not None and placement.comm.size > 1:
            with one_thread():
                return mpi_init.in_communicator(placement.comm, lead_here, stop)
        ranks = 1 if placement.started else placement.settled(lambda cores: cores).ranks or 1
        if ranks > 1 and not local_launcher():
            listener(NO_LAUNCHER)
        elif ranks > 1:
            return _launch(lead, ranks, listener, stop, RESTARTS if resumable else 0)
        with one_thread():
            return lead_here(placement.team or Team())


@contextmanager
def announcing_compilation(listener: Listener) -> Iterator[None]:
    kernel_cache.ANNOUNCE[:] = [lambda: listener(Note("Compiling kernels for this CPU. This happens once."))]
    try:
        yield
    finally:
        kernel_cache.ANNOUNCE.clear()


def _lead(task: Callable[[Team], T], timeout: float | None, team: Team) -> T:
    if timeout:
        team.everyone(Team.set_timeout, timeout)
    with announcing_compilation(team.tell), loading.giving_up_when(team.stop.is_asked):
        return task(team)


def _launch(lead: Callable[[Team], T], ranks: int, listener: Listener, stop: StopRequest, restarts: int) -> T:
    """Run on new ranks of this machine, which are started again up to `restarts` times if one is lost."""
    from parallel_nn.cluster.launch.launcher import LaunchedJob

    restarted = 0
    while True:
        try:
            with LaunchedJob(LaunchCommand.of(), ranks) as job:
                return job.run(lead, listener, stop, last=True)
        except RankLost:
            if restarted == restarts:
                raise
        restarted += 1
        listener(Note(f"A rank was lost. Restarting from the last checkpoint ({restarted} of {restarts})."))

"""Dealing tasks to workers. A worker is one rank, or a group of ranks whose first leads it as a team of its own.

    master:  deal a task to every free worker -> wait for any result -> deal that worker the next -> keep the result
    slave:   receive a task -> work -> send the result

The master's own tasks run in a second thread. Kernels release the GIL, so a free slave does not wait for them.
"""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, Generic, TypeVar

from parallel_nn.cluster.comm.point_to_point import Link
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.farm import sharing
from parallel_nn.errors import ForeseenError, Stopped

Task = TypeVar("Task")
Result = TypeVar("Result")
T = TypeVar("T")
Work = Callable[[Task, Team], Result]
"""Called on a worker's first rank, with the worker as a team. It is pickled once, with all the data that it holds."""

FEW_RANKS = 64
"""Among more, the master's share of the work is too small to be worth a slower answer to the slaves."""
NAP_SHARE, SHORTEST_NAP, LONGEST_NAP = 0.02, 0.0002, 0.01
"""The master looks for results at this share of the last task's time, within these seconds."""


@dataclass(frozen=True)
class Done(Generic[Task, Result]):
    task: Task
    result: Result
    rank: int
    """The first rank of the worker that did it."""
    seconds: float
    """On the worker."""
    ended: float
    """Seconds since the farm dealt its first task, on the master's clock."""


class Farm(Generic[Task, Result]):
    """The master's side."""

    def __init__(self, team: Team, comm: Any, leaders: Sequence[int], own_work: Callable[[Task], "_Answer"]) -> None:
        """`comm` carries nothing but tasks and their results. A team of one has none."""
        if comm is not None:
            from mpi4py import MPI

            self._comm, self._link, self._status = comm, Link(comm), MPI.Status()
        self.workers = len(leaders)
        self._team, self._own_work = team, own_work
        self._free = deque(sorted(leaders, key=lambda rank: rank == 0))  # the master's task is the last to start
        self._busy: dict[int, Task] = {}
        self._own_answers: queue.SimpleQueue[_Answer | BaseException] = queue.SimpleQueue()
        self._nap, self._began = SHORTEST_NAP, 0.0

    def each(self, tasks: Sequence[Task], seconds: Callable[[Task], float]) -> Iterator[Done[Task, Result]]:
        """Every task's result, as it comes. Those expected to take most `seconds` start first, so all end together.

        After a foreseen error, or a request to stop, no task starts. It is raised once the others have ended.
        """
        waiting, error = deque(sorted(tasks, key=seconds, reverse=True)), None
        self._began = self._began or perf_counter()
        self._deal(waiting)
        while self._busy:
            rank, answer = self._next_answer()
            task, error = self._busy.pop(rank), error or answer.error
            self._free.append(rank)
            if not error:
                self._deal(waiting)
            if not answer.error:
                yield Done(task, answer.result, rank, answer.seconds, perf_counter() - self._began)
        if error or waiting:
            raise error or Stopped("The job was stopped between two tasks.")

    def close(self) -> None:
        """Let the tasks in hand end, and send the slaves away."""
        while self._busy and self._team.size > 1:
            rank, _ = self._next_answer()
            del self._busy[rank]
            self._free.append(rank)
        for rank in filter(None, self._free):
            self._link.send_object(rank, None)

    def _deal(self, waiting: deque[Task]) -> None:
        while waiting and self._free and not self._team.stop.asked:
            rank = self._free.popleft()
            self._busy[rank] = task = waiting.popleft()
            if rank:
                self._link.send_object(rank, (task,))
            elif self._team.size > 1:
                threading.Thread(target=self._work_beside, args=(task,), daemon=True).start()

    def _work_beside(self, task: Task) -> None:
        try:
            self._own_answers.put(self._own_work(task))
        except BaseException as error:
            self._own_answers.put(error)

    def _next_answer(self) -> tuple[int, "_Answer"]:
        if self._team.size == 1:
            return 0, self._own_work(self._busy[0])
        while True:
            # Some libraries show a message only to the probe after the one that pulled it off the network.
            has_come = self._own_answers.empty() and any(self._comm.Iprobe(status=self._status) for _ in range(2))
            rank = self._status.source if has_come else 0
            try:
                answer = self._link.receive_object(rank) if rank else self._own_answers.get(timeout=self._nap)
            except queue.Empty:
                continue
            if isinstance(answer, BaseException):
                raise RuntimeError("The master's own task failed.") from answer
            self._nap = min(LONGEST_NAP, max(SHORTEST_NAP, NAP_SHARE * answer.seconds / self.workers**0.5))
            return rank, answer


@dataclass(frozen=True)
class _Answer:
    result: Any
    error: ForeseenError | None
    seconds: float


def farming(
    team: Team, work: Work[Task, Result], direct: Callable[[Farm[Task, Result]], T], ranks_per_task: int = 1
) -> T:
    """On the master: what `direct(farm)` returns. It may ask the farm for any number of rounds of tasks."""
    # The second thread of a master that leads a group calls MPI too, which not every library allows.
    may_lead = ranks_per_task == 1 or bool(team.watchdog and team.watchdog.is_running)
    first = 0 if team.size == 1 or (team.size <= FEW_RANKS and may_lead) else 1
    leaders = range(first, team.size, ranks_per_task)
    packed = sharing.packed(team, work) if team.size > 1 else None
    result, error = team.everyone(_take_part, leaders, own=(work, direct), packed=packed)
    if error:
        raise error
    return result


def _take_part(
    team: Team,
    leaders: range,
    own: tuple[Work[Any, Any], Callable[[Farm[Any, Any]], Any]] | None = None,
    packed: sharing.Packed | None = None,
) -> tuple[Any, ForeseenError | None]:
    """On every rank."""
    if own and team.size == 1:
        return _direct(Farm(team, None, leaders, partial(_answer, own[0], Team(stop=team.stop))), own[1])
    work, outcome = sharing.shared(team, packed), (None, None)
    with _communicator(team, range(team.size)) as orders, _communicator(team, _group(team, leaders)) as group:
        worker = Team(group if group.size > 1 else None, stop=team.stop)
        if own:
            outcome = _direct(Farm(team, orders, leaders, partial(_answer, own[0], worker)), own[1])
        elif worker.is_master:
            link, answer = Link(orders), partial(_answer, work.value(), worker)
            while order := link.receive_object(0):
                link.send_object(0, answer(*order))
        if worker.is_master:
            worker.dismiss(None)
        else:
            worker.serve()
    return outcome


def _group(team: Team, leaders: range) -> range:
    """The ranks of this rank's worker. The last may be smaller, and a master that only deals is alone."""
    if team.rank < leaders.start:
        return range(1)
    first = leaders[(team.rank - leaders.start) // leaders.step]
    return range(first, min(first + leaders.step, team.size))


@contextmanager
def _communicator(team: Team, ranks: range) -> Iterator[Any]:
    comm = team.communicator(ranks)
    yield comm
    comm.Free()  # not after an error, which aborts the job


def _direct(farm: Farm[Task, Result], direct: Callable[[Farm[Task, Result]], T]) -> tuple[Any, Any]:
    """The result, or a foreseen error, which is held back until the slaves are free again."""
    try:
        outcome: tuple[Any, Any] = direct(farm), None
    except ForeseenError as error:
        outcome = None, error
    farm.close()
    return outcome


def _answer(work: Work[Task, Result], worker: Team, task: Task) -> _Answer:
    began = perf_counter()
    try:
        return _Answer(work(task, worker), None, perf_counter() - began)
    except ForeseenError as error:
        if worker.engaged and worker.size > 1:  # its slaves are stranded, so the job must be aborted
            raise
        return _Answer(None, error, perf_counter() - began)

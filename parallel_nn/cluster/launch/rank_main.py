"""The program of the ranks that a `LaunchedJob` starts: `python -m ... RANKS KIND ADDRESS`.

The master takes tasks from the starter, over the channel of that kind and address, and the slaves serve the master.
"""

from __future__ import annotations

import os
import queue
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from parallel_nn.cluster.launch import messages, process
from parallel_nn.cluster.launch.environment import current_launch
from parallel_nn.cluster.launch.messages import Answer, Dismissal, Failure, Stop, Task
from parallel_nn.errors import ForeseenError, InputError, JobError, setting

if TYPE_CHECKING:
    from parallel_nn.cluster.comm.team import Team
    from parallel_nn.cluster.launch.channel import Channel

BEAT_SECONDS = 0.5


def main(ranks: str, kind: str, address: str) -> NoReturn:
    process.prepare()
    lead = partial(_lead, int(ranks), kind, address)
    if launch := current_launch():
        process.leave(process.take_part(launch, lead, _print_failure))

    from parallel_nn.cluster.comm.team import Team

    try:
        status = lead(Team())
    except Exception as error:
        from parallel_nn.cluster.launch.watchdog import as_foreseen

        _print_failure(as_foreseen(error, rank=0))
        status = 1
    process.leave(status)


def _lead(ranks: int, kind: str, address: str, team: Team) -> int:
    from parallel_nn.cluster.launch.channel import connect

    starter = connect(kind, address)
    team.tell = starter.send
    if team.watchdog:
        team.watchdog.report = lambda error: starter.send(Failure(error))
    orders: queue.SimpleQueue[Task | Dismissal | Exception] = queue.SimpleQueue()
    threading.Thread(target=_beat, args=(team,), daemon=True).start()
    threading.Thread(target=_take_orders, args=(team, starter, orders), daemon=True).start()
    while not isinstance(order := orders.get(), Dismissal):
        if isinstance(order, Exception):
            raise order
        starter.send(_answer(order, team, ranks))
        if order.is_last:
            break
    return 0


def _answer(task: Task, team: Team, ranks: int) -> Answer:
    try:
        if team.size != ranks:
            raise InputError(
                f"{ranks} ranks were asked of the launcher, and the job has {team.size}. "
                f"Give {setting('launcher')} an MPI launcher, without a rank count of its own."
            )
        return Answer(task.function(team))
    except ForeseenError as error:
        if team.engaged and team.size > 1:  # the slaves are stranded, so the job must be aborted
            raise
        return Answer(error=error)


def _take_orders(team: Team, starter: Channel, orders: queue.SimpleQueue[Task | Dismissal | Exception]) -> None:
    """A thread, so that a request to stop reaches a running task."""
    try:
        while True:
            if isinstance(order := starter.receive(), Stop):
                team.stop()
            else:
                orders.put(order)
                del order  # a task holds its data, which must go when the task ends
    except (EOFError, OSError):
        _end_without_starter(team)
    except Exception as error:  # a task that cannot be unpickled here
        orders.put(error)


def _beat(team: Team) -> None:
    """Show the starter that this job lives. The output breaks if the starter has gone."""
    with suppress(OSError):
        while True:
            os.write(1, f"{messages.HEARTBEAT}\n".encode())
            time.sleep(BEAT_SECONDS)
    _end_without_starter(team)


def _end_without_starter(team: Team) -> NoReturn:
    if team.watchdog:
        team.watchdog.fail(JobError("the process that started the ranks has gone."))
    os._exit(1)


def _print_failure(error: ForeseenError) -> None:
    print(messages.failure_line(error), file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

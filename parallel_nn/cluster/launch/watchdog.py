"""A thread on every rank that keeps a job from hanging.

Slaves send the master heartbeats, which it answers. So a rank may be busy for any length of time, while one that is
stopped, frozen or cut off is named and ends the job.
"""

import faulthandler
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from parallel_nn.errors import ForeseenError, JobError, RankLost, setting
from parallel_nn.settings.running import RunSettings

TICK_SECONDS = 0.2
GRACE_SECONDS = 3.0
"""What a slave leaves the master to end the job, so that the user reads one message and not one a rank."""
BEATS_IN_A_TIMEOUT, LONGEST_BEAT_SECONDS = 8, 5.0
NAP_SECONDS = 0.01
KEPT_CHARACTERS = 8000
"""Of an error that a slave sends to the master."""

Report = Callable[[ForeseenError], None]


def as_foreseen(error: BaseException, rank: int) -> ForeseenError:
    """The error itself, or else one that names the rank and quotes the traceback."""
    if isinstance(error, ForeseenError):
        return error
    return JobError(f"rank {rank} failed.\n{''.join(traceback.format_exception(error)).rstrip()}")


class Watchdog:
    def __init__(self, comm: Any, report: Report) -> None:
        """`comm` is for this watchdog alone. `report` is given the error over which this rank ends the job."""
        from mpi4py import MPI

        self._comm, self._status, self._mpi_error = comm, MPI.Status(), MPI.Exception
        self.is_running = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        self._launcher = os.getppid()
        self._sending: list[Any] = []
        self._beating, self._unanswered = threading.Lock(), 0
        self._ending = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
        self.report = report
        self.set_timeout(RunSettings().timeout)
        if self.is_running:
            self._thread.start()

    def set_timeout(self, seconds: float) -> None:
        """Start counting silence anew. The master watches every slave, and a slave only the master."""
        watched = range(1, self._comm.size) if self._comm.rank == 0 else [0]
        self._silence = dict.fromkeys(watched, 0.0)
        self._timeout = seconds

    def fall_silent(self) -> None:
        """Stop beating once every beat is answered, or a later communicator might find a stray message."""
        self._beating.acquire()
        while self._unanswered:
            time.sleep(0.005)

    def close(self) -> None:
        self._done.set()
        if self.is_running:
            self._thread.join()
        self._comm.Free()

    def fail(self, error: BaseException) -> NoReturn:
        """End the whole job over an error on this rank."""
        if isinstance(error, self._mpi_error):  # a peer that dies during a transfer, before the launcher has noticed
            error = RankLost(f"a rank was lost, or its link: on rank {self._comm.rank}, MPI said: {error}")
        error = as_foreseen(error, self._comm.rank)
        self._ending.acquire()
        if self._comm.rank != 0 and self.is_running:
            self._send(0, type(error)(error.message[-KEPT_CHARACTERS:]))
            for _ in range(round(GRACE_SECONDS / NAP_SECONDS)):
                self._sending[-1].Test()
                time.sleep(NAP_SECONDS)
        try:
            self.report(error)
            time.sleep(0.1)  # an abort drops output that the launcher has not yet forwarded
        finally:
            # An abort waits for the launcher's answer, which never comes over a dead link.
            faulthandler.dump_traceback_later(1.0, exit=True, file=os.open(os.devnull, os.O_WRONLY))
            self._comm.Abort(error.exit_status)
            os._exit(error.exit_status)

    def _watch(self) -> None:
        # Silence is counted in this thread's own ticks, so time in which the whole job was suspended does not count.
        since_beat, last = 0.0, time.monotonic()
        while not self._done.wait(TICK_SECONDS):
            if os.getppid() != self._launcher:
                os._exit(1)
            passed, last = min(time.monotonic() - last, 1.5 * TICK_SECONDS), time.monotonic()
            since_beat += passed
            is_due = since_beat > min(self._timeout / BEATS_IN_A_TIMEOUT, LONGEST_BEAT_SECONDS)
            if self._comm.rank != 0 and is_due and self._beating.acquire(blocking=False):
                self._send(0, None)
                self._unanswered, since_beat = self._unanswered + 1, 0.0
                self._beating.release()
            self._listen()
            self._count_silence(passed)

    def _listen(self) -> None:
        # Some libraries show a message only to the probe after the one that pulled it off the network.
        while any(self._comm.Iprobe(status=self._status) for _ in range(3)):
            sender = self._status.source
            if error := self._comm.recv(source=sender):
                self.fail(error)
            self._silence[sender] = 0.0
            if self._comm.rank == 0:
                self._send(sender, None)
            else:
                self._unanswered -= 1

    def _count_silence(self, passed: float) -> None:
        silence = self._silence
        for rank in silence:
            silence[rank] += passed
        rank = max(silence, key=silence.__getitem__)
        if silence[rank] > self._timeout + (GRACE_SECONDS if rank == 0 else 0):
            from parallel_nn.cluster.launch.reaper import watch_launcher

            with suppress(Exception):  # nothing may stand in the way of the abort
                watch_launcher()
            self.fail(
                JobError(
                    f"rank {rank} has been silent for {self._timeout:g} s: it is stopped, or its host or link is down. "
                    f"A run with a checkpoint goes on with {setting('resume')}; {setting('timeout')} sets the wait."
                )
            )

    def _send(self, rank: int, error: ForeseenError | None) -> None:
        self._sending = [request for request in self._sending if not request.Test()]
        self._sending.append(self._comm.isend(error, rank))

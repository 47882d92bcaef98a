"""Starting ranks and seeing them through their tasks, from a process that never starts MPI itself."""

from __future__ import annotations

import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from typing import IO, TypeVar

import psutil

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, Progress, ignore
from parallel_nn.cluster.launch import messages, signals
from parallel_nn.cluster.launch.channel import Channel, Endpoint, FolderEndpoint, SocketEndpoint
from parallel_nn.cluster.launch.messages import Answer, Dismissal, Failure, Stop, Task
from parallel_nn.cluster.launch.mpiexec import LaunchCommand
from parallel_nn.cluster.launch.process_tree import ProcessTree
from parallel_nn.errors import JobError, RankLost

T = TypeVar("T")
RANK_PROGRAM = (sys.executable, "-P", "-m", "parallel_nn.cluster.launch.rank_main")
POLL_SECONDS = 0.05
EXIT_SECONDS = 5.0
"""How long ranks that have answered get to exit by themselves."""
LAST_WORDS_SECONDS = 1.0
"""How long a launch that has failed gets to say why."""
KEPT_LINES, KEPT_CHARACTERS = 30, 4000
_KILLED = (9, -9)


class LaunchedJob:
    """Ranks that run tasks in turn. They start with the `with` block, and leaving it leaves no process behind.

        with LaunchedJob(LaunchCommand.of(), ranks=4) as job:
            first = job.run(one_task)
            second = job.run(another)

    A task is a function of the team, which the master calls. Jobs are independent, so a farm of tasks is several jobs,
    each driven by a thread. A command that is not local needs a `shared_folder`, which the master's host sees. With
    `silence`, a job fails if its master gives no sign of life for that many seconds, or takes that long to start.
    """

    def __init__(
        self, command: LaunchCommand, ranks: int, *, shared_folder: Path | None = None, silence: float | None = None
    ) -> None:
        self._command, self._ranks, self._shared_folder, self._silence = command, ranks, shared_folder, silence
        self._events: queue.SimpleQueue[Note | Progress | Answer | Failure | Exception | None] = queue.SimpleQueue()
        """From the master; an exception of the channel itself; or None once the master has gone."""
        self._outgoing: queue.SimpleQueue[Task | Stop | Dismissal | None] = queue.SimpleQueue()
        self._is_idle = self._has_last_task = False

    def __enter__(self) -> LaunchedJob:
        with ExitStack() as stack:
            with signals.postponed():
                self._endpoint = self._open_endpoint()
                stack.callback(self._endpoint.close)
                self._launcher = psutil.Popen(
                    [*self._command.for_ranks(self._ranks), *RANK_PROGRAM, str(self._ranks), *self._endpoint.arguments],
                    env=self._command.environment() | self._endpoint.variables,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,  # Ctrl-C is for us to pass on: a launcher would kill the ranks over it
                )
                self._processes = ProcessTree(self._launcher)
                # Only the launcher can reach ranks on other hosts, so it is asked to end them before it is killed.
                stack.callback(self._processes.end, ask_first=not self._command.is_local)
            self._output = _Output(self._launcher.stdout, on_first_heartbeat=self._processes.remember)
            stack.callback(self._outgoing.put, None)
            threading.Thread(target=self._send_all, daemon=True).start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._processes.remember()
            if self._is_idle:
                if not self._has_last_task:
                    self._outgoing.put(Dismissal())
                self._await_exit(EXIT_SECONDS)

    def run(
        self,
        task: Callable[[Team], T],
        listener: Listener = ignore,
        stop: signals.StopRequest | None = None,
        *,
        last: bool = False,
    ) -> T:
        """The task's result. Its events go to the listener, and its foreseen error is raised here.

        A `stop` that is asked reaches the task as `team.stop`, and holds for later tasks too. After a task that is
        marked `last`, the ranks exit without waiting to be dismissed.
        """
        self._is_idle, self._has_last_task = False, last
        self._outgoing.put(Task(task, last))
        while True:
            if stop and stop.asked and self._output.has_heartbeat:
                self._pass_on_stop()
                stop = None
            match self._next_event():
                case Note() | Progress() as event:
                    listener(event)
                case Answer(result, error):
                    self._is_idle = True
                    if error:
                        raise error
                    return result
                case Failure(error) | (Exception() as error):
                    self._await_exit(LAST_WORDS_SECONDS)
                    raise error

    def _open_endpoint(self) -> Endpoint:
        if self._command.is_local:
            return SocketEndpoint()
        assert self._shared_folder, "ranks on other hosts are reached through a folder"
        return FolderEndpoint(self._shared_folder)

    def _next_event(self) -> Note | Progress | Answer | Failure | Exception | None:
        """None if nothing has happened for a moment. Raises if the job has ended or is silent."""
        has_exited = self._launcher.poll() is not None
        if has_exited and isinstance(self._endpoint, FolderEndpoint):
            self._endpoint.channel.has_other_end = False
        try:
            # What the master sent before it exited may still be on its way.
            event = self._events.get(timeout=LAST_WORDS_SECONDS if has_exited else POLL_SECONDS)
        except queue.Empty:
            if self._silence and monotonic() - self._output.last_heartbeat > self._silence:
                raise JobError(f"the launch was silent for {self._silence:g} s.{self._output.quoted()}") from None
            if not has_exited:
                return None
            event = None
        if event is None:
            raise self._cause_of_end()
        return event

    def _cause_of_end(self) -> JobError:
        """Why the job ended without a word from its master."""
        self._await_exit(LAST_WORDS_SECONDS)
        if self._output.failure:
            return self._output.failure
        status, said = self._launcher.poll(), self._output.quoted()
        was_killed = self._command.is_local and (self._processes.descendants or status in _KILLED)
        if self._output.has_heartbeat or was_killed:
            return RankLost(f"a rank was lost (killed, or out of memory?).{said}")
        return JobError(f"the ranks did not start (status {status}); `parallel-nn doctor` looks for the cause.{said}")

    def _await_exit(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        self._output.await_end(seconds)
        with suppress(psutil.TimeoutExpired):
            self._launcher.wait(max(0.0, deadline - monotonic()))

    def _pass_on_stop(self) -> None:
        self._outgoing.put(Stop())
        # The master's word does not reach a slave that is compiling, but a signal that mpiexec passes on does.
        if self._command.is_local and hasattr(signal, "SIGUSR1") and self._ranks > 1:
            with suppress(psutil.Error):
                self._launcher.send_signal(signal.SIGUSR1)

    def _send_all(self) -> None:
        """A thread, since both connecting and sending may block for as long as the ranks take to start."""
        try:
            master = self._endpoint.accept()
            if self._command.is_local:
                self._processes.remember()
            threading.Thread(target=self._receive_all, args=(master,), daemon=True).start()
            while (message := self._outgoing.get()) is not None:
                with suppress(OSError):  # the receiving thread finds that the master has gone, after its last words
                    master.send(message)
        except (EOFError, OSError):
            self._events.put(None)
        except Exception as error:
            self._events.put(error)

    def _receive_all(self, master: Channel) -> None:
        try:
            while True:
                self._events.put(master.receive())
        except (EOFError, OSError):
            self._events.put(None)
        except Exception as error:
            self._events.put(error)


class _Output:
    """What the launcher prints, read by a thread. Only heartbeats count as life: a stuck launcher may be talkative."""

    def __init__(self, pipe: IO[bytes], on_first_heartbeat: Callable[[], None]) -> None:
        self.has_heartbeat, self.last_heartbeat = False, monotonic()
        self.failure: JobError | None = None
        """The first error that a rank reported here, as a slave does when the master cannot speak."""
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._reader = threading.Thread(target=self._read, args=(pipe, on_first_heartbeat), daemon=True)
        self._reader.start()

    def await_end(self, seconds: float) -> None:
        self._reader.join(seconds)

    def quoted(self) -> str:
        """The last lines, to follow a message."""
        text = "".join(self._lines.copy()).strip()[-KEPT_CHARACTERS:]
        return f" The launcher said:\n{text}" if text else ""

    def _read(self, pipe: IO[bytes], on_first_heartbeat: Callable[[], None]) -> None:
        with pipe:
            for line in (raw.decode(errors="replace") for raw in pipe):
                if messages.HEARTBEAT in line:
                    if not self.has_heartbeat:
                        on_first_heartbeat()
                    self.has_heartbeat, self.last_heartbeat = True, monotonic()
                elif failure := messages.failure_in(line):
                    self.failure = self.failure or failure
                else:
                    self._lines.append(line)

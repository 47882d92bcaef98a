"""Starting ranks on this machine and seeing them through, from a process that never starts MPI itself."""

import queue
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Listener as Door
from typing import Any

import psutil

from parallel_nn.cluster.events import Listener, Note, Progress
from parallel_nn.cluster.launch import channel
from parallel_nn.cluster.launch.channel import Conduit
from parallel_nn.cluster.launch.mpiexec import local_environment, local_launcher
from parallel_nn.cluster.launch.process_tree import Family
from parallel_nn.cluster.launch.signals import StopRequest
from parallel_nn.errors import JobError, RankLost

EXIT_SECONDS = 5.0


class LocalJob:
    """Ranks that start at once and then run one task. Leaving the `with` block leaves no process behind."""

    def __init__(self, ranks: int) -> None:
        key = secrets.token_bytes(32)
        self._door = Door(authkey=key)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._master: Conduit | None = None
        self._answered = False
        self._launcher = psutil.Popen(
            [*local_launcher(), "-n", str(ranks), sys.executable, "-P", "-m", "parallel_nn.cluster.launch.rank_main"],
            env={**local_environment(), channel.ADDRESS: str(self._door.address), channel.KEY: key.hex()},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for us to pass on: a launcher would kill the ranks over it
        )
        self._family = Family(self._launcher)

    def __enter__(self) -> "LocalJob":
        return self

    def __exit__(self, *_: object) -> None:
        self._family.note()
        with suppress(psutil.TimeoutExpired):
            self._launcher.wait(EXIT_SECONDS if self._answered else 0)
        self._family.kill()
        self._door.close()
        self._output.close()

    def run(self, task: Callable[..., Any], listener: Listener, stop: StopRequest) -> Any:
        """The task's result. Its events go to the listener, and its foreseen error is raised here."""
        threading.Thread(target=self._converse, args=(task,), daemon=True).start()
        stop_sent = False
        while True:
            if stop.asked and self._master and not stop_sent:
                stop_sent = True
                with suppress(OSError):
                    self._master.send("stop")
            try:
                event = self._events.get(timeout=0.05)
            except queue.Empty:
                if self._launcher.poll() is None:
                    continue
                event = None
            if not isinstance(event, Note | Progress):
                return self._result(event)
            listener(event)

    def _result(self, event: Any) -> Any:
        self._answered = True
        if isinstance(event, list):
            return event[0]
        if event is not None:
            raise event
        with suppress(psutil.TimeoutExpired):
            self._launcher.wait(1.0)
        self._answered = False
        self._output.seek(0)
        said = self._output.read()[-4000:].decode(errors="replace").strip()
        # A slave prints its verdict when the master cannot speak.
        if verdict := re.search(r"^error: (?!a rank was lost)(.*)", said, re.MULTILINE):
            raise JobError(verdict[1])
        if self._family.descendants or self._launcher.returncode in (9, -9):
            raise RankLost(f"a rank was lost (killed, or out of memory?). The launcher said:\n{said}")
        raise JobError(f"the ranks did not start; `parallel-nn doctor` looks for the cause. The launcher said:\n{said}")

    def _converse(self, task: Callable[..., Any]) -> None:
        try:
            master = Conduit(self._door.accept())
            self._door.close()
            self._family.note()
            master.send(task)
            self._master = master
            while True:
                self._events.put(master.receive())
        except (EOFError, OSError):
            self._events.put(None)
        except Exception as error:
            self._events.put(error)

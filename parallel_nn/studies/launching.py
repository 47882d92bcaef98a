"""Starting a study's launches and seeing them through, from a process that never starts MPI itself."""

import os
import pickle
import queue
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter
from typing import IO, Any

import psutil

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import signals
from parallel_nn.cluster.launch.mpiexec import local_environment, local_launcher
from parallel_nn.cluster.launch.process_tree import Family
from parallel_nn.errors import ForeseenError, InputError, JobError
from parallel_nn.settings.study import StudySettings
from parallel_nn.storage.files import publishing
from parallel_nn.studies import point

MARGIN_SECONDS = 5.0
"""Added to the timeout, so that the ranks' own watchdog, which knows the cause, speaks first."""
EXIT_SECONDS = 3.0
_COUNT_FLAGS = ("-n", "-np", "--n", "--np", "--ntasks")


class Launcher:
    """The user's launcher, or else this machine's mpiexec."""

    def __init__(self, study: StudySettings) -> None:
        self.is_local = study.launcher is None and study.hostfile is None
        self.words = list(local_launcher()) if study.launcher is None else _words(study.launcher)
        self._silence = study.timeout + MARGIN_SECONDS
        if study.hostfile is not None:
            if study.launcher is not None or not self.words:
                raise InputError("--hostfile is for this environment's mpiexec. Name the file in --launcher instead.")
            if not Path(study.hostfile).is_file():
                raise InputError(f"The hostfile {study.hostfile} does not exist.")
            self.words += ["-hostfile", study.hostfile]

    def command(self, ranks: int) -> list[str]:
        """What goes before the program. A user's launcher starts the sequential run too, to put it on a like host."""
        if self.is_local and ranks == 1:
            return []
        filled = [word.replace("{ranks}", str(ranks)) for word in self.words]
        return filled if filled != self.words else [*filled, "-n", str(ranks)]

    def run(self, task: Callable[[Team], Any], ranks: int, scratch: Path) -> tuple[Any, float]:
        """The result of `task(team)` on the master of a new launch, and the launch's seconds from start to exit."""
        path = scratch / f"{secrets.token_hex(4)}.task"
        with publishing(path) as temporary:
            temporary.write_bytes(pickle.dumps(task))
        began = perf_counter()
        said = self._see_through([sys.executable, "-P", "-m", point.__name__, str(path), str(ranks)], ranks)
        seconds = perf_counter() - began
        if not point.answer_path(path).exists():
            raise JobError(said)
        result = pickle.loads(point.answer_path(path).read_bytes())
        if isinstance(result, ForeseenError):
            raise result
        return result, seconds

    def _see_through(self, program: list[str], ranks: int) -> str:
        """Run until the end, leave no process behind, and say how it ended."""
        said: deque[bytes] = deque(maxlen=20)
        with ExitStack() as stack:
            with signals.postponed():
                process = psutil.Popen(
                    [*self.command(ranks), *program],
                    env=local_environment() if self.is_local else {**os.environ, **local_environment()},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
                family = Family(process)
                stack.callback(_end, family)
            ended = self._listen(family, said)
        how = f"it ended with status {process.returncode}" if ended else f"it was silent for {self._silence:g} s"
        text = b"".join(said).decode(errors="replace").strip()[-3000:]
        return f"{how}, and gave no result." + (f" It said:\n{text}" if text else "")

    def _listen(self, family: Family, said: deque[bytes]) -> bool:
        """Whether the launch ended by itself. Only heartbeats count as life: a stuck launcher may well be talkative."""
        process = family.launcher
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_forward, args=(process.stdout, lines), daemon=True).start()
        heard, started = perf_counter(), False
        while perf_counter() - heard < self._silence:
            try:
                line = lines.get(timeout=1.0)
            except queue.Empty:
                if process.poll() is None:
                    continue
                return True
            if not line:
                with suppress(psutil.TimeoutExpired):
                    process.wait(EXIT_SECONDS)
                return True
            if point.HEARTBEAT.strip() not in line:
                said.append(line)
                continue
            if not started:
                family.note()
            heard, started = perf_counter(), True
        return False


def _words(launcher: str) -> list[str]:
    try:
        words = shlex.split(launcher)
    except ValueError as error:
        raise InputError(f"--launcher {launcher!r} is not a command: {error}.") from None
    if not words or not shutil.which(words[0]):
        raise InputError(f"--launcher {launcher!r} names no program on the PATH. Load its module, or give its path.")
    if "{ranks}" not in launcher and any(word.partition("=")[0] in _COUNT_FLAGS for word in words):
        raise InputError("--launcher has a rank count of its own. Leave it out, or write {ranks} in its place.")
    return words


def _forward(output: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with output:
        for line in output:
            lines.put(line)
    lines.put(b"")


def _end(family: Family) -> None:
    """The launcher is asked first, since only it can reach ranks on other hosts."""
    try:
        if family.launcher.poll() is None:
            family.note()
            with suppress(psutil.Error):
                family.launcher.terminate()
                family.launcher.wait(EXIT_SECONDS)
    finally:
        family.kill()

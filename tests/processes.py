"""Running the program as users do."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PROGRAM = [sys.executable, "-m", "parallel_nn"]
ROOT = Path(__file__).parent.parent


def mpiexec(ranks):
    from parallel_nn.cluster.launch.mpiexec import local_launcher

    return [*local_launcher(), "-n", str(ranks)]


def run(command, *, status=0, timeout=180, env=None, **options):
    command = [str(word) for word in command]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, env=environment, stdin=subprocess.DEVNULL, **options
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "\ufdd0" not in done.stdout + done.stderr, "a setting's name was shown without being spelt"
    return done


def run_cli(*words, under=(), **options):
    """`under` is a launcher's command, such as `mpiexec(3)`."""
    done = run([*under, *PROGRAM, *words], **options)
    assert done.returncode != 2 or "Traceback" not in done.stderr, done.stderr
    return done


class Job:
    """A command in the background, whose processes are found by a mark in their environment."""

    def __init__(self, command, folder, env=None):
        self._mark = secrets.token_hex(8)
        self._log = Path(folder) / f"job-{self._mark}.log"
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "TEST_JOB": self._mark, **(env or {})}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait(10)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_JOB") == self._mark and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def ranks(self):
        found = {}
        for process in self.family():
            with suppress(psutil.Error):
                variables = process.environ()
                if number := variables.get("PMI_RANK") or variables.get("OMPI_COMM_WORLD_RANK"):
                    found[int(number)] = process
        return found

    def wait_for(self, condition, seconds=120):
        wait_until(lambda: condition() or self.process.poll() is not None, seconds, lambda: self.output)
        assert condition(), self.output

    def end(self, seconds):
        """The exit status, once every process has gone."""
        wait_until(lambda: self.process.poll() is not None and not self.family(), seconds, lambda: self.output)
        return self.process.returncode


def wait_until(condition, seconds, explanation=str):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s\n{explanation()}"
        time.sleep(0.05)

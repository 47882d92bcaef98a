"""Running the program as users do."""

import os
import subprocess
import sys
from pathlib import Path

PROGRAM = [sys.executable, "-m", "parallel_nn"]
ROOT = Path(__file__).parent.parent


def mpiexec(ranks):
    from parallel_nn.cluster.launchers import local_launcher

    return [*local_launcher(), "-n", str(ranks)]


def run(command, *, status=0, timeout=180, env=None, **options):
    command = [str(word) for word in command]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, env=environment, stdin=subprocess.DEVNULL, **options
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run_cli(*words, under=(), **options):
    """`under` is a launcher's command, such as `mpiexec(3)`."""
    done = run([*under, *PROGRAM, *words], **options)
    assert done.returncode != 2 or "Traceback" not in done.stderr, done.stderr
    return done

"""Ending a launcher that would wait for ever: after an abort, mpiexec still expects to hear from every host."""

import subprocess
import sys

import psutil

PATIENCE_SECONDS = 4.0
LAUNCHERS = ("mpiexec", "mpirun", "prterun")
"""Open MPI 5's mpiexec turns into prterun."""


def watch_launcher() -> None:
    """Leave a process behind that kills this rank's mpiexec, if it is on this host and outlasts the job."""
    launcher = next((parent for parent in psutil.Process().parents() if parent.name().startswith(LAUNCHERS)), None)
    if launcher:
        nowhere = subprocess.DEVNULL
        command = [sys.executable, "-P", __file__, str(launcher.pid)]
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


if __name__ == "__main__":
    for survivor in psutil.wait_procs([psutil.Process(int(sys.argv[1]))], timeout=PATIENCE_SECONDS)[1]:
        survivor.kill()

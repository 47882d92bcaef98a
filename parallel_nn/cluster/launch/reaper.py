"""Ending a launcher that would wait for ever: after an abort, mpiexec still expects to hear from every host."""

import subprocess
import sys

import psutil

PATIENCE = 4.0


def watch_launcher() -> None:
    """Leave a process behind that kills this rank's mpiexec, if it is on this host and outlasts the job."""
    launcher = next((p for p in psutil.Process().parents() if p.name().startswith(("mpiexec", "mpirun"))), None)
    if launcher:
        nowhere = subprocess.DEVNULL
        command = [sys.executable, "-P", __file__, str(launcher.pid)]
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


if __name__ == "__main__":
    for survivor in psutil.wait_procs([psutil.Process(int(sys.argv[1]))], timeout=PATIENCE)[1]:
        survivor.kill()

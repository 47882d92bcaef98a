"""The command that starts ranks on this machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from parallel_nn.cluster.launch.environment import ONE_THREAD

_LAUNCH_VARIABLES = ("PMI_", "PMIX_", "OMPI_COMM_", "OMPI_MCA_ess", "OMPI_MCA_orte", "SLURM_", "PBS_")


@cache
def local_launcher() -> tuple[str, ...]:
    """The mpiexec of this Python environment, or else of the PATH, with its flags; empty if there is none."""
    beside = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), str(Path(sys.prefix, "Library", "bin"))]
    program = shutil.which("mpiexec", path=os.pathsep.join(beside)) or shutil.which("mpiexec")
    if program is None:
        return ()
    version = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60, check=False).stdout
    if "Open MPI" in version or "OpenRTE" in version:
        return program, "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"
    return (program,)


def local_environment() -> dict[str, str]:
    """The environment for local ranks: one thread each, this very package, and no trace of an outer launcher."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_LAUNCH_VARIABLES)}
    return {**kept, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)}

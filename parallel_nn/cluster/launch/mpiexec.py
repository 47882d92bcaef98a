"""The command that starts ranks: this machine's mpiexec, or the user's launcher."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from parallel_nn.cluster.launch.environment import ONE_THREAD, RANK_VARIABLES
from parallel_nn.errors import InputError, setting

_OUTER_LAUNCHERS = ("PMI_", "PMIX_", "OMPI_COMM_", "OMPI_MCA_ess", "OMPI_MCA_orte", "SLURM_", "PBS_", "PALS_")
"""The prefixes of variables that would make mpiexec reach for other hosts, or its ranks join another job."""
_COUNT_FLAGS = ("-n", "-np", "--n", "--np", "--ntasks")
_OPEN_MPI_NAMES = ("Open MPI", "OpenRTE", "PRRTE")


@cache
def local_launcher() -> tuple[str, ...]:
    """The mpiexec of this Python environment, or else of the PATH, with its flags; empty if there is none."""
    beside = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), str(Path(sys.prefix, "Library", "bin"))]
    program = shutil.which("mpiexec", path=os.pathsep.join(beside)) or shutil.which("mpiexec")
    if program is None:
        return ()
    version = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60, check=False).stdout
    if any(name in version for name in _OPEN_MPI_NAMES):
        return program, "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"
    return (program,)


@dataclass(frozen=True)
class LaunchCommand:
    """The words that start a program on several ranks, less their number."""

    words: tuple[str, ...]
    """Empty if there is no mpiexec."""
    is_local: bool
    """Whether all ranks will be on this machine."""

    @classmethod
    def of(cls, launcher: str | None = None, hostfile: str | None = None) -> LaunchCommand:
        """The user's `launcher`, or else this environment's mpiexec, on the hosts of `hostfile` or on this machine."""
        words = local_launcher() if launcher is None else _parsed(launcher)
        if hostfile is None:
            return cls(words, is_local=launcher is None)
        if launcher is not None or not words:
            raise InputError(
                f"{setting('hostfile')} is for this environment's mpiexec. "
                f"Name the file in {setting('launcher')} instead."
            )
        if not Path(hostfile).is_file():
            raise InputError(f"The hostfile {hostfile} does not exist.")
        return cls((*words, "-hostfile", hostfile), is_local=False)

    def for_ranks(self, ranks: int) -> list[str]:
        """What goes before the program. A user's launcher starts a single rank too, to put it on a like host."""
        if self.is_local and ranks == 1:
            return []
        if any("{ranks}" in word for word in self.words):
            return [word.replace("{ranks}", str(ranks)) for word in self.words]
        return [*self.words, "-n", str(ranks)]

    def environment(self) -> dict[str, str]:
        """One thread a rank, this very package, and no rank's number from a launcher around this process."""
        outer = _OUTER_LAUNCHERS if self.is_local else ()
        kept = {name: text for name, text in os.environ.items() if not name.startswith(outer)}
        kept = {name: text for name, text in kept.items() if name not in RANK_VARIABLES}
        return {**kept, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)}


def _parsed(launcher: str) -> tuple[str, ...]:
    try:
        words = shlex.split(launcher)
    except ValueError as error:
        raise InputError(f"--launcher {launcher!r} is not a command: {error}.") from None
    if not words or not shutil.which(words[0]):
        raise InputError(f"--launcher {launcher!r} names no program on the PATH. Load its module, or give its path.")
    if "{ranks}" not in launcher and any(word.partition("=")[0] in _COUNT_FLAGS for word in words):
        raise InputError("--launcher has a rank count of its own. Leave it out, or write {ranks} in its place.")
    return tuple(words)

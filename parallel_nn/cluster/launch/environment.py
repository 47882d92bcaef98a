"""What a launcher's variables say, and which MPI library goes with it. Imports neither NumPy nor MPI."""

import ctypes
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

THREAD_VARIABLES = (*(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS")), "VECLIB_MAXIMUM_THREADS")
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
GET_MPI = "Install an MPI runtime with `pip install 'mpich>=5'` (on Windows, impi-rt), or load your cluster's module."
USE_CRAY_ABI = "On a Cray, run `pip uninstall mpich` and `module swap cray-mpich cray-mpich-abi`."
OPEN_MPI, MPICH = "Open MPI", "MPICH"


class _Convention(NamedTuple):
    """The variables with which one kind of launcher numbers its processes."""

    launcher: str
    rank: str
    size: str | None
    library: str | None


_PALS = _Convention("Cray's PALS", "PALS_RANKID", None, None)
_SRUN = _Convention("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", None)
"""Not SLURM_NTASKS: a plain command in a batch script sees that too."""
_CONVENTIONS = (
    _Convention("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", OPEN_MPI),
    _Convention("a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE", MPICH),
    _Convention("MPICH's mpiexec -pmi-port", "PMI_ID", None, MPICH),
    _PALS,
    _SRUN,
    _Convention("a PMI launcher", "PMI_RANK", None, MPICH),
    _Convention("a PMIx launcher", "PMIX_RANK", None, OPEN_MPI),
)
"""The first that is set counts. Others come before srun, since they may use it to start their daemons."""
_RANKS_ON_THIS_HOST = ("MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE")
RANK_VARIABLES = {name for each in _CONVENTIONS for name in (each.rank, each.size) if name} | {*_RANKS_ON_THIS_HOST}

_LIBRARY_FILES = {
    OPEN_MPI: ["libmpi.so.40", "libmpi.40.dylib"],
    MPICH: ["libmpi.so.12", "libmpich.so.12", "libmpi.12.dylib"],
}


@dataclass(frozen=True)
class Launch:
    """How this process was started, according to its launcher."""

    launcher: str
    rank: int
    size: int | None
    """None where the launcher does not say."""
    library: str | None
    """The kind of library that speaks the launcher's protocol, where the variables show it."""

    @property
    def is_plain_srun(self) -> bool:
        """Whether srun started the processes with neither PMI nor PMIx."""
        return self.launcher == _SRUN.launcher and self.library is None

    def fits(self, world_size: int) -> bool:
        """Whether an MPI world of this size can be all that the launcher started."""
        if self.size is not None:
            return world_size == self.size
        return world_size >= max(self.rank + 1, *(int(os.environ.get(name, 0)) for name in _RANKS_ON_THIS_HOST))

    def cure(self) -> str:
        """What to do if the MPI library cannot join the processes."""
        if _PALS.rank in os.environ:
            return USE_CRAY_ABI
        if self.library is None:
            return "Use `srun --mpi=pmi2` with MPICH, or `srun --mpi=pmix` with Open MPI."
        return (
            f"This launcher needs {self.library}: load its module or name its library in MPI4PY_LIBMPI, "
            "or use the mpiexec that belongs to the library."
        )


def current_launch() -> Launch | None:
    """None unless a launcher started this process as one of several, or may have."""
    found = next((each for each in _CONVENTIONS if (each.size or each.rank) in os.environ), None)
    if found is None or _is_typed_into_srun_shell():
        return None
    size = int(os.environ[found.size]) if found.size else None
    library = OPEN_MPI if found is _SRUN and "PMIX_RANK" in os.environ else found.library
    return None if size == 1 else Launch(found.launcher, int(os.environ.get(found.rank, 0)), size, library)


def _is_typed_into_srun_shell() -> bool:
    """Whether this is a command of the shell of `srun --pty bash`, whose variables speak of ranks that never come.

    Slurm's task is then the shell, and has a terminal. Unlike a script that every task runs, it was given nothing to
    run, or it puts commands into process groups of their own. The ranks of an srun or mpiexec that is typed there
    inherit SLURM_PTY_PORT too, and must not be mistaken for commands.
    """
    set_by_an_mpiexec = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")
    if "SLURM_PTY_PORT" not in os.environ or any(name in os.environ for name in set_by_an_mpiexec):
        return False
    import psutil

    try:
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        has_only_options = all(word.startswith("-") for word in task.cmdline()[1:])
        return task.terminal() is not None and (has_only_options or os.getpgid(task.pid) != os.getpgid(0))
    except (KeyError, psutil.Error):  # the shell is out of sight, as from within a container
        return os.environ.get(_SRUN.rank, "0") == "0"


def find_library(kind: str) -> str | None:
    """A library of that kind: this Python environment's, or else the first on the loader's path."""
    names = _LIBRARY_FILES[kind]
    for name in [*(str(Path(sys.prefix, "lib", name)) for name in names), *names]:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return name
    return None


def choose_library(launch: Launch) -> None:
    """Have mpi4py load the launcher's kind of library, unless the user chose one. Left alone, it takes any wheel."""
    chosen = "MPI4PY_LIBMPI" in os.environ or "MPI4PY_MPIABI" in os.environ
    if launch.library and not chosen and (library := find_library(launch.library)):
        os.environ["MPI4PY_LIBMPI"] = library

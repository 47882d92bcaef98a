"""What a launcher's variables say, and which MPI library goes with it. Imports neither NumPy nor MPI."""

import ctypes
import os
import sys
from dataclasses import dataclass
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
RARE_COLLECTIONS = 100_000
"""The garbage collector's threshold in our own processes. At Python's it runs hundreds of times during the imports."""
GET_MPI = "Install an MPI runtime with `pip install 'mpich>=5'` (on Windows, impi-rt), or load your cluster's module."

_LAUNCHERS = [
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_SIZE", "PMI_RANK"),
    # Not SLURM_NTASKS: a plain command in a batch script sees that too.
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
]
_LIBRARIES = {
    "Open MPI": ["libmpi.so.40", "libmpi.40.dylib"],
    "MPICH": ["libmpi.so.12", "libmpich.so.12", "libmpi.12.dylib"],
}


@dataclass(frozen=True)
class Launch:
    """How this process was started, according to its launcher."""

    launcher: str
    size: int
    rank: int
    family: str | None
    """The kind of library that speaks the launcher's protocol, where the variables show it."""


def current_launch() -> Launch | None:
    """None unless a launcher started this process as one of several."""
    for launcher, size, rank in _LAUNCHERS:
        if size in os.environ:
            family = "MPICH" if size == "PMI_SIZE" else None
            if size == "OMPI_COMM_WORLD_SIZE" or ("PMIX_RANK" in os.environ and not family):
                family = "Open MPI"
            launch = Launch(launcher, int(os.environ[size]), int(os.environ.get(rank, 0)), family)
            return launch if launch.size > 1 else None
    return None


def find_library(family: str) -> str | None:
    """A library of that family: this Python environment's, or else the first on the loader's path."""
    names = _LIBRARIES[family]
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
    if launch.family and not chosen and (library := find_library(launch.family)):
        os.environ["MPI4PY_LIBMPI"] = library


def cure(launch: Launch) -> str:
    if launch.family is None:
        return "Use `srun --mpi=pmi2` with MPICH, or `srun --mpi=pmix` with Open MPI."
    return (
        f"This launcher needs {launch.family}: load its module or name its library in MPI4PY_LIBMPI, "
        "or use the mpiexec that belongs to the library."
    )

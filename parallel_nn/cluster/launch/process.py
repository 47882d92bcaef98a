"""The start and the end of one of our own processes. Imports neither NumPy nor MPI until they are needed."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from parallel_nn.cluster import blas
from parallel_nn.cluster.launch import signals
from parallel_nn.cluster.launch.environment import ONE_THREAD, Launch
from parallel_nn.errors import ForeseenError
from parallel_nn.kernels import loading

if TYPE_CHECKING:
    from parallel_nn.cluster.comm.team import Team

RARE_COLLECTIONS = 300_000
"""The garbage collector's threshold. At Python's own it runs hundreds of times during the imports."""


def prepare() -> None:
    """Call this before NumPy loads its BLAS."""
    os.environ.update(ONE_THREAD)
    if "numpy" not in sys.modules:
        blas.HELD_FROM_START.append(True)
    gc.set_threshold(RARE_COLLECTIONS)


def print_error(error: ForeseenError) -> None:
    print(f"error: {error}", file=sys.stderr, flush=True)


def take_part(
    launch: Launch, lead: Callable[[Team], int], report: Callable[[ForeseenError], None] = print_error
) -> int:
    """Be one of a launcher's ranks. The master calls `lead`, the others serve it, and all return its exit status.

    `report` is given an error that ends the job from this rank.
    """
    stop = signals.StopRequest()
    signals.handle(stop)  # before the slow imports, during which a batch system's warning may come

    from parallel_nn.cluster.launch import mpi_init

    return mpi_init.in_world(launch, lead, stop, report)


def leave(status: int) -> NoReturn:
    """Exit with this status, whatever signal comes now.

    Python drops its signal handlers while it ends. A launcher sends SIGTERM to all ranks once one has exited with a
    status other than 0, and would then report theirs, 143, in place of the one that says "resume me".
    """
    signals.ignore()
    if loading.is_unfinished():
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)
    gc.freeze()  # collecting numba's objects one by one would only delay the end
    sys.exit(status)

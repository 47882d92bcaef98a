"""An MPI shared window among the ranks of one node, and their barrier."""

import shutil
from pathlib import Path
from time import perf_counter
from typing import cast

import numpy as np

from parallel_nn.cluster.comm.point_to_point import poll
from parallel_nn.cluster.comm.team import Team
from parallel_nn.kernels.simd.memory import LINE, Numbers
from parallel_nn.models.crew import Values
from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import free_bytes

FOLDER = Path("/dev/shm")
SPARE_BYTES = 1 << 16
"""For aligning the arrays in a window."""


def has_room(size: int) -> bool:
    """Whether a window would fit. MPI allocates one that does not, and the first rank to touch its end dies."""
    free = min(shutil.disk_usage(FOLDER).free, free_bytes()) if FOLDER.is_dir() else free_bytes()
    return 2 * (size + SPARE_BYTES) <= free


class SharedWindow:
    """Implements `models.crew.Crew` for a run of ranks, with room for that many bytes. All of them make it at once."""

    def __init__(self, team: Team, ranks: range, size: int) -> None:
        from mpi4py import MPI

        self.place, self.size, self._link = team.rank - ranks.start, len(ranks), team.link
        self._comm = team.communicator(ranks)
        size += LINE * self.size + SPARE_BYTES
        self._window = MPI.Win.Allocate_shared(0 if self.place else size, 1, comm=self._comm)
        self._window.Lock_all(MPI.MODE_NOCHECK)
        self._memory: Array = np.asarray(self._window.Shared_query(0)[0], np.uint8)
        self._used = 0
        self._counts = self.shared(np.zeros((self.size, LINE // 8), np.int64))
        self._window.Sync()
        poll(self._comm.Ibarrier().Test)
        self._arrivals, self._meetings = self._counts[:, 0], 0

    def room(self, size: int) -> Array:
        """That many bytes from the start of a cache line, with any contents."""
        start = self._used + -(self._memory.ctypes.data + self._used) % LINE
        self._used = start + size
        assert self._used <= len(self._memory), "the window is smaller than what is put into it"
        return self._memory[start : self._used]

    def shared(self, values: Values) -> Values:
        common = self.room(values.nbytes).view(values.dtype).reshape(values.shape)
        if self.place == 0:
            common[...] = values
        return cast(Values, common)

    def meet(self) -> None:
        self._meetings += 1
        self._window.Sync()
        self._arrivals[self.place] = self._meetings
        self._await(self._arrivals, self._meetings)

    def wait(self, counts: Numbers) -> None:
        self._await(counts[:, 0], int(counts[self.place, 0]))

    def _await(self, arrivals: Numbers, count: int) -> None:
        """The watchdog ends a wait for a rank that has died."""
        began = perf_counter()
        poll(lambda: min(arrivals.tolist()) >= count)
        self._window.Sync()
        self._link.waiting += perf_counter() - began

    def free(self) -> None:
        """All members call this at once. No array of the window may be touched afterwards."""
        self.meet()
        self._window.Unlock_all()
        self._window.Free()
        self._comm.Free()

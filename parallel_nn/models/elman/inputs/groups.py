"""Patterns that go through the network together, and the tables that say where their steps lie."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import Packing
from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.models.elman.inputs.feeding import Fed
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.settings.elman import Resolved

CACHE_BYTES = 2_000_000
"""What a group's states and gates may take, to be found in a core's cache on the way back."""
SHARED_CACHE_BYTES = 5_000_000
"""A core's part of the cache that it shares. Long sequences that go beyond it slow all ranks of the node."""
LARGEST_GROUP = 512
CACHED_UNITS = 256, 512
"""The widest layer of Elman's cells whose recurrent weights stay in that cache, in float32 and in bfloat16."""


def group_size(settings: Resolved, steps: float, rounded: bool = False) -> int:
    """Patterns to take through time together: enough to repay fetching the weights, few enough to stay in cache."""
    gates = CELLS[settings.cell].gates
    pattern_bytes = 4 * (1 + gates) * steps * sum(settings.hidden) * (1 + settings.bidirectional)
    are_weights_cached = gates * max(settings.hidden) ** 2 <= CACHED_UNITS[rounded] ** 2
    least = min(16, max(4, SHARED_CACHE_BYTES // pattern_bytes)) if are_weights_cached else 64
    return int(min(LARGEST_GROUP, max(least, CACHE_BYTES // pattern_bytes)))


class Group:
    """The steps of some patterns as packed rows, which `kernels.recurrent.packing` describes.

    count, steps, size: the patterns, the longest's steps, and the rows in all.
    offsets: where each pattern starts in the lists below, and where the last one ends.
    source_rows, owners: for each packed row, its row of the source and its pattern.
    listed, listed_source, listed_context: pattern after pattern and step after step, the packed row, the row of the
        source, and the row of the states that is its context.
    """

    def __init__(self) -> None:
        self._shape = (-1, -1, -1)
        self.capacity = (0, 0)
        """The most patterns and rows so far, which buffers must hold."""
        self.version = 0
        """Changes whenever views of the tables or of the buffers must be made anew."""

    def take(self, fed: Fed) -> None:
        self.source = fed.source
        if (len(fed.firsts), fed.longest, fed.size) != self._shape:
            self._resize(len(fed.firsts), fed.longest, fed.size)
        self.packing.lengths[:] = fed.lengths
        kernels.packing.pack(fed.firsts, self.packing.lengths, self._by_pattern, self._by_step, self._by_row)
        self._mirror: Numbers | None = None

    def step(self, step: int) -> slice:
        return slice(self.packing.step_rows[step], self.packing.step_rows[step + 1])

    @property
    def mirror(self) -> Numbers:
        """For each packed row, the one that lies as far from its sequence's end as it does from the start."""
        if self._mirror is None:
            self._mirror = np.empty(self.size, np.int64)
            ends = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, self.packing.lengths)
            self._mirror[self.listed] = self.listed[ends - self.counting]
        return self._mirror

    def _resize(self, count: int, steps: int, size: int) -> None:
        self._shape = self.count, self.steps, self.size = count, steps, size
        self.version += 1
        if count > self.capacity[0] or size > self.capacity[1]:
            self.capacity = max(count, self.capacity[0]), max(size + size // 4, self.capacity[1])
            self._counting = np.arange(self.capacity[1])
        self.counting = self._counting[:size]
        self._by_pattern = np.empty((3, count + 1), np.int64)
        self._by_step, self._by_row = np.empty((2, steps + 1), np.int64), np.empty((5, size), np.int64)
        order, self.offsets, lengths = self._by_pattern
        self.packing = Packing(lengths[:count], order[:count], self._by_step[0])
        self.source_rows, self.owners, self.listed, self.listed_source, self.listed_context = self._by_row

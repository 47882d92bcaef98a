"""From patterns to the rows that the kernels read."""

import math
from typing import Any

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns

Source = tuple[Array, Array, Array, Array]
"""Input rows and their scaling, as `kernels.recurrent.dense` takes them."""
_NONE = {np.dtype(kind): np.zeros((0, 1), kind) for kind in (np.uint8, np.float32, np.float64)}
_NO_STARTS = np.zeros(0, np.int64)


def fed_shape(problem: Problem, feed: str) -> tuple[int, int]:
    """The steps of a pattern and the inputs of a step. A table's row is one step, unless it is fed by columns."""
    shape = problem.shape if len(problem.shape) > 1 else (1, *problem.shape)
    steps = {"rows": shape[0], "columns": shape[1], "whole": 1}[feed]
    return steps, math.prod(shape) // steps


def source(rows: Array, scaling: Array) -> Source:
    (small, singles, doubles), size = _NONE.values(), rows.itemsize
    return rows if size == 1 else small, rows if size == 4 else singles, rows if size == 8 else doubles, scaling


def scaling_table(shift: Array, scale: Array) -> Array:
    return np.pad(np.array([shift, scale, shift - shift.astype(np.float32)], np.float32), [(0, 0), (0, WIDTH)])


class Feed:
    """Presents patterns as the settings say. Those that the kernels can read where they lie are not copied."""

    def __init__(self, settings: Any, problem: Problem) -> None:
        self.inputs = fed_shape(problem, settings.feed)[1]
        self._by_columns, self.relative = settings.feed == "columns", settings.task == "forecast"

    def rows(self, patterns: Patterns, picks: Array) -> tuple[Array, Array, Array | None, int]:
        """All steps as rows of a matrix; where the picked patterns are in it; the `starts`, or else their length."""
        x, starts = patterns.x, patterns.starts
        if self._by_columns or self.relative or x.dtype not in _NONE:
            picked = Patterns(x, None, starts, rows=picks).gather()
            x, starts, picks = picked.x, picked.starts, np.arange(len(picks))
            if self._by_columns and x.ndim > 2:
                x = x.swapaxes(1, 2)
            if self.relative:
                x = x - x[:, -1:].astype(np.float64)
            x = np.ascontiguousarray(x, x.dtype if x.dtype in _NONE else np.float32)
        return x.reshape(-1, self.inputs), picks, starts, math.prod(x.shape[1:]) // self.inputs

    def baseline(self, patterns: Patterns, picks: Array) -> Array | float:
        """What real targets are measured from."""
        return patterns.x[picks, -1] if self.relative else 0.0


class Group:
    """Patterns that go through the network together, laid out as `kernels.recurrent.packing` says.

    count, steps, size: patterns, the longest's steps, and rows in all.
    lengths, order, offsets: each pattern's steps; the pattern of each rank; where each pattern starts in the lists.
    source_rows, owners: for each packed row, its row of the inputs and its pattern.
    listed, listed_source, listed_before: pattern after pattern and step after step, the packed row, the row of the
        inputs, and the row of the states that is its context.
    """

    def __init__(self, feed: Feed, fitted: Arrays) -> None:
        self._feed, self._scaling = feed, scaling_table(fitted["input_shift"], fitted["input_scale"])
        self._shape = (-1, -1, -1)
        self.capacity = (0, 0)
        """The most patterns and rows so far, which buffers must hold."""

    def take(self, patterns: Patterns, picks: Array) -> None:
        rows, picks, starts, steps = self._feed.rows(patterns, picks)
        self.source = source(rows, self._scaling)
        size = len(picks) * steps
        if starts is not None:
            lengths = starts[picks + 1] - starts[picks]
            steps, size = int(lengths.max()), int(lengths.sum())
        if (len(picks), steps, size) != self._shape:
            self._resize(len(picks), steps, size)
        starts = _NO_STARTS if starts is None else starts
        kernels.packing.pack(picks, starts, steps, self.by_pattern, self._by_step, self._by_row)

    def step(self, step: int) -> slice:
        return slice(self.step_rows[step], self.step_rows[step + 1])

    def _resize(self, count: int, steps: int, size: int) -> None:
        self._shape = self.count, self.steps, self.size = count, steps, size
        if count > self.capacity[0] or size > self.capacity[1]:
            self.capacity = max(count, self.capacity[0]), max(size + size // 4, self.capacity[1])
            self.counting = np.arange(self.capacity[1])
        self.by_pattern = np.empty((3, count + 1), np.int64)
        self._by_step, self._by_row = np.empty((2, steps + 1), np.int64), np.empty((5, size), np.int64)
        self.lengths, self.order, self.offsets = *self.by_pattern[:2, :count], self.by_pattern[2]
        self.step_rows = self._by_step[0]
        self.source_rows, self.owners, self.listed, self.listed_source, self.listed_before = self._by_row

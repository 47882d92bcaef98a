"""A set of patterns with their targets, as every model takes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def joined(results: list[Arrays]) -> Arrays:
    """The results of several chunks of patterns as one."""
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


@dataclass(frozen=True)
class Mapped:
    """Where a contiguous array lies in a file, so that another process can map it and need not be sent it."""

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: str
    stamp: tuple[int, int]
    """The file's size and its modification time in nanoseconds."""

    @classmethod
    def at(cls, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Mapped:
        status = path.stat()
        return cls(str(path.resolve()), offset, shape, dtype.str, (status.st_size, status.st_mtime_ns))

    def visible(self) -> bool:
        """Whether this host sees the same file."""
        path = Path(self.path)
        return path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) == self.stamp

    def open(self) -> Array:
        return np.asarray(np.memmap(self.path, self.dtype, "r", self.offset, self.shape))


@dataclass(frozen=True)
class Patterns:
    """Patterns, and a selection of them that copies nothing.

    x: C-contiguous and finite; uint8, int8, float32 or float64. (patterns, ...), or, for sequences of different
        lengths, (all steps, inputs) with the sequences one after another.
    y: class numbers (patterns,) as int64; or float64 targets,
        (patterns, outputs), or with `per_step` laid out like x with outputs in place of inputs; or None.
    starts: for sequences of different lengths, the first row of each in x and the end of the last.
    rows: the selected patterns, in order; None selects all.
    file: where x lies, if it is mapped from a file.
    """

    x: Array
    y: Array | None = None
    starts: Array | None = None
    per_step: bool = False
    rows: Array | None = None
    file: Mapped | None = None

    def __len__(self) -> int:
        if self.rows is not None:
            return len(self.rows)
        return len(self.x) if self.starts is None else len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, ...]:
        """One pattern's shape; for sequences of different lengths, the longest's."""
        if self.starts is None:
            return self.x.shape[1:]
        return int(self.lengths.max(initial=0)), self.x.shape[1]

    @property
    def lengths(self) -> Array:
        """Each pattern's extent along its first axis."""
        if self.starts is None:
            return np.full(len(self), self.x.shape[1])
        return self.starts[self.places + 1] - self.starts[self.places]

    @property
    def places(self) -> Array:
        """Where the selected patterns lie in the underlying arrays."""
        return np.arange(len(self)) if self.rows is None else self.rows

    @property
    def targets(self) -> Array:
        """The selected patterns' y."""
        assert self.y is not None
        if self.rows is None:
            return self.y
        return self.y[self._steps() if self.per_step and self.starts is not None else self.rows]

    @property
    def nbytes(self) -> int:
        """The size of the selected patterns' x."""
        return (len(self) if self.starts is None else int(self.lengths.sum())) * self.x[:1].nbytes

    def select(self, which: Array | slice) -> Patterns:
        """Some of the selected patterns, without copying them."""
        if self.rows is not None:
            return replace(self, rows=self.rows[which])
        return replace(self, rows=np.arange(*which.indices(len(self))) if isinstance(which, slice) else which)

    def gather(self) -> Patterns:
        """The selected patterns in arrays of their own, in order and with no `rows`."""
        if self.rows is None:
            return self
        y = None if self.y is None else self.targets
        if self.starts is None:
            return Patterns(self.x.take(self.rows, axis=0), y, None, self.per_step)
        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        return Patterns(self.x.take(self._steps(), axis=0), y, starts, self.per_step)

    def flat(self) -> Array:
        """The selected patterns as the rows of a matrix, in x's type. Only for patterns of one length."""
        assert self.starts is None
        return self.gather().x.reshape(len(self), int(np.prod(self.shape)))

    def _steps(self) -> Array:
        assert self.starts is not None
        lengths = self.lengths
        return np.repeat(self.starts[self.places] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "x": None} if self.file else self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, x=state["file"].open() if state["file"] else state["x"])

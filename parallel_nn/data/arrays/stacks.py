"""Arrays that are read a block at a time, so that none needs to be in memory twice, or at all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Mapped
from parallel_nn.resources.memory import require_memory

BLOCK_BYTES = 2**22
LARGE_BYTES = 2**25
"""From this size on, an array that is usable as it lies in its file is mapped and not read."""
LARGEST = 1e36
"""float32 ends at 3.4e38, and values near there are the marks for gaps of netCDF and GIS files."""

UINT8, INT8, FLOAT32, FLOAT64 = VALUE_TYPES = tuple(map(np.dtype, (np.uint8, np.int8, np.float32, np.float64)))


@dataclass(frozen=True)
class Stack:
    """An array of known shape and type, whose `blocks()` are consecutive slices along its first axis."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Callable[[], Iterator[Array]]
    whole: Array | None = None
    """The array itself, where it costs nothing to have: in memory already, or mapped."""
    file: Mapped | None = None

    @classmethod
    def of(cls, name: str, array: Array, file: Mapped | None = None) -> Stack:
        def blocks() -> Iterator[Array]:
            return (array[span] for span in spans(array.shape, array.dtype))

        return cls(name, array.shape, array.dtype, blocks, array, file)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def changed(self, change: Callable[[Array], Array], shape: tuple[int, ...], dtype: np.dtype) -> Stack:
        """The stack whose patterns have been through `change`, which gives them this shape and type."""
        return Stack(self.name, (self.shape[0], *shape), dtype, lambda: map(change, self.blocks()))

    def reshaped(self, shape: tuple[int, ...]) -> Stack:
        """The same values, with patterns of another shape."""
        if self.whole is None:
            return self.changed(lambda block: block.reshape(len(block), *shape), shape, self.dtype)
        whole, file = self.whole.reshape(self.shape[0], *shape), self.file
        return Stack.of(self.name, whole, file and Mapped(file.path, file.offset, whole.shape, file.dtype, file.stamp))

    def view(self) -> Array:
        """All of it, in any order of the axes in memory."""
        return self.array() if self.whole is None else self.whole

    def array(self) -> Array:
        """All of it, C-contiguous."""
        if self.whole is not None and self.whole.flags.c_contiguous:
            return self.whole
        way_out = "Write it as one file with `parallel-nn prepare`; that file is read from disk as needed."
        require_memory(self.nbytes, self.name, way_out)
        array, done = np.empty(self.shape, self.dtype), 0
        for block in self.blocks():
            array[done : done + len(block)] = block
            done += len(block)
        return array


def spans(shape: tuple[int, ...], dtype: np.dtype, multiple: int = 1) -> Iterator[slice]:
    """Slices of the first axis, each of about `BLOCK_BYTES` and a multiple of so many rows."""
    rows = max(1, BLOCK_BYTES // max(1, math.prod(shape[1:]) * dtype.itemsize * multiple)) * multiple
    return (slice(first, min(first + rows, shape[0])) for first in range(0, shape[0], rows))


def typed(stack: Stack) -> Stack:
    """The stack in the narrowest of `VALUE_TYPES` that holds it, with every value checked to be finite."""
    if stack.dtype.kind not in "buif":
        raise InputError(f"{stack.name} holds values of type {stack.dtype}, and patterns must be real numbers.")
    if stack.dtype == UINT8:
        return stack
    if stack.file and stack.dtype in VALUE_TYPES:
        for _ in _checked(stack):
            pass
        return stack
    if stack.whole is None and stack.nbytes < 4 * LARGE_BYTES:
        stack = Stack.of(stack.name, stack.array())  # spares a second unpacking
    dtype = _narrowest(stack)
    if stack.whole is not None and dtype == stack.dtype:
        for _ in _checked(stack):
            pass
        return stack
    return Stack(stack.name, stack.shape, dtype, lambda: (b.astype(dtype, copy=False) for b in _checked(stack)))


def narrowed(name: str, array: Array) -> Array:
    """`typed`, for an array in memory."""
    return typed(Stack.of(name, array)).array()


def _narrowest(stack: Stack) -> np.dtype:
    low, high = 0, 0
    for block in stack.blocks():
        low, high = min(block.min(initial=0), low), max(block.max(initial=0), high)
        fits = (low >= 0 and high <= 255) or (low >= -128 and high <= 127)
        if not fits or (block.dtype.kind == "f" and (block != np.rint(block)).any()):
            return FLOAT32 if stack.dtype.kind == "f" and stack.dtype.itemsize <= 4 else FLOAT64
    return UINT8 if low >= 0 else INT8


def _checked(stack: Stack) -> Iterator[Array]:
    first = 0
    for block in stack.blocks():
        require_finite(stack.name, block, first)
        first += len(block)
        yield block


def require_finite(name: str, block: Array, first: int = 0) -> None:
    """Name the first cell that is NaN, infinite or too large, in a block that starts at row `first`."""
    if block.dtype.kind == "f" and block.size and not -LARGEST < float(block.min()) <= float(block.max()) < LARGEST:
        cell = np.unravel_index((np.abs(block) < np.float64(LARGEST)).argmin(), block.shape)
        place, value = f"{name}[{', '.join(map(str, (cell[0] + first, *cell[1:])))}]", block[cell]
        if np.isfinite(value):
            raise InputError(
                f"{place} is {value:g}, too large to compute with. If it marks a gap, replace it; otherwise scale the "
                "data down."
            )
        raise InputError(
            f"{place} is {'NaN' if np.isnan(value) else value}. Replace the value, or leave that pattern out."
        )

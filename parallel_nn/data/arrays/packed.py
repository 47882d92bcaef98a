"""Files that may be compressed, with their declared size held against their real one."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import numpy as np

from parallel_nn.data.arrays.stacks import LARGE_BYTES, UINT8, Stack, spans
from parallel_nn.data.dataset import reading
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Mapped
from parallel_nn.resources.memory import require_memory


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def unpacked(path: Path) -> IO[bytes]:
    """The file, opened through gzip if it is so packed."""
    if not is_gzip(path):
        return path.open("rb")
    from isal import igzip

    return igzip.open(path)


def require_stored(name: str, shape: tuple[int, ...], dtype: np.dtype, most: int) -> None:
    """Refuse an array that declares more bytes than its file can hold."""
    if 0 in shape or not dtype.itemsize:
        raise InputError(f"{name} is empty: its shape is {shape}. Give at least one pattern, of at least one value.")
    if min(shape) < 0 or math.prod(shape) * dtype.itemsize > most:
        raise InputError(
            f"{name} declares {dtype.name} values of shape {shape}, more than the file can hold. "
            "It is cut short or damaged: replace it."
        )


def lying(name: str, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Stack:
    """The C-ordered array that lies uncompressed in a file: mapped if it is large, else read."""
    require_stored(name, shape, dtype, path.stat().st_size - offset)
    if math.prod(shape) * dtype.itemsize < LARGE_BYTES:
        return Stack.of(name, np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape))
    if offset % dtype.alignment:
        return streamed(name, lambda: path.open("rb"), offset, shape, dtype, to_end=False)
    file = Mapped.at(path, offset, shape, UINT8 if dtype.kind == "b" else dtype)
    return Stack.of(name, file.open(), file)


def streamed(
    name: str,
    opened: Callable[[], AbstractContextManager[IO[bytes]]],
    offset: int,
    shape: tuple[int, ...],
    dtype: np.dtype,
    to_end: bool = True,
) -> Stack:
    """The C-ordered array that starts at `offset` in a stream which can only be read from its start."""
    row = math.prod(shape[1:]) * dtype.itemsize
    require_memory(2 * row, f"One pattern of {name}", "Check that the first axis counts the patterns.")

    def blocks() -> Iterator[Array]:
        with reading(name, "a whole array"), opened() as stream:
            stream.seek(offset)
            for span in spans(shape, dtype):
                data = stream.read((span.stop - span.start) * row)
                if len(data) < (span.stop - span.start) * row:
                    raise EOFError(f"it ends before its declared {shape[0]:,} patterns do")
                yield np.frombuffer(data, dtype).reshape(-1, *shape[1:])
            if to_end and stream.read(1):  # a checksum, too, is compared only once the end is reached
                raise ValueError(f"it holds more than its declared shape {shape}")

    return Stack(name, shape, dtype, blocks)

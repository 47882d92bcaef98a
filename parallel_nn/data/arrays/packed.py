"""Files that may be compressed, with their declared size held against their real one."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import BLOCK_BYTES, LARGE_BYTES, UINT8, Stack, spans
from parallel_nn.data.dataset import reading
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Mapped

_PARSING_GROWTH = 12


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def unpacked(path: Path) -> IO[bytes]:
    """The file, opened through gzip if it is so packed."""
    if not is_gzip(path):
        return path.open("rb")
    from isal import igzip

    return igzip.open(path)


def text_size(path: Path) -> int:
    """The unpacked size of a text file. gzip declares none that can be trusted, so it is counted."""
    with reading(path, "a text file"), unpacked(path) as file:
        stored, size = path.stat().st_size, 0
        if not is_gzip(path):
            return stored
        while block := file.read(BLOCK_BYTES):
            if (size := size + len(block)) > max(LARGE_BYTES, limits.TEXT_RATIO * stored):
                raise InputError(
                    f"{path} unpacks to over {limits.TEXT_RATIO} times its size, the limit. Unpack it first."
                )
    return size


def read_text(path: Path) -> str:
    """A whole text file, if there is the memory to parse it."""
    way_out = "Save the data as .npy or .h5, or as a folder with a table for each recording."
    limits.require_memory(_PARSING_GROWTH * text_size(path), f"Reading {path}", way_out)
    with reading(path, "a text file"), unpacked(path) as file:
        return _decoded(path, file.read(), 0)


def read_pieces(path: Path, size: int) -> Iterator[tuple[str, int]]:
    """A text file in pieces of about `size` bytes that end outside quotes, each with the number of lines before it."""
    before = 0
    with reading(path, "a text file"), unpacked(path) as file:
        while data := file.read(size):
            data += file.readline(size)
            quotes, more = data.count(b'"'), list[bytes]()
            while quotes % 2 and len(more) < 1000 and sum(map(len, more)) < size:
                more.append(file.readline(size))
                quotes += more[-1].count(b'"')
            if not (data := data + b"".join(more)).endswith(b"\n") and file.read(1):
                raise InputError(f"{path} has a line of over {size:,} bytes. Save it with a line feed after each row.")
            text = _decoded(path, data, before)
            yield text, before
            before += text.count("\n")


def _decoded(path: Path, data: bytes, before: int) -> str:
    if b"\0" in data:
        raise InputError(f"{path} is not UTF-8 text: it has zero bytes in it. Save it as UTF-8.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = before + data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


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
    limits.require_memory(2 * row, f"One pattern of {name}", "Check that the first axis counts the patterns.")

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

"""NumPy's .npy and .npz files. Arrays of objects are pickles, and are never loaded."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays import packed
from parallel_nn.data.arrays.pairs import choose_pair, labels_beside
from parallel_nn.data.arrays.reading import from_stack
from parallel_nn.data.arrays.stacks import BLOCK_BYTES, LARGE_BYTES, Stack
from parallel_nn.data.dataset import Dataset, Request, reading
from parallel_nn.errors import InputError

Header = tuple[tuple[int, ...], bool, np.dtype, int]
"""An array's shape, whether it is in Fortran order, its type, and the length of its header."""


def read_npy(path: Path, request: Request) -> Dataset:
    labels = None if request.targets == "ignored" or request.purpose == "forecast" else labels_beside(path)
    data = from_stack(str(path), _npy(path), _npy(labels).array() if labels else None, request)
    data.notes.extend([f"The targets of {path} are read from {labels}."] if labels else [])
    return replace(data, files=(labels,) if labels else ())


def read_npz(path: Path, request: Request) -> Dataset:
    with reading(path, "an .npz file"), zipfile.ZipFile(path) as archive:
        members = {m.filename.removesuffix(".npy"): m for m in archive.infolist() if m.filename.endswith(".npy")}
        headers = {}
        for key, member in members.items():
            with archive.open(member) as stream:
                headers[key] = _header(stream)
        x, y, notes = choose_pair(path, {key: header[0] for key, header in headers.items()}, request)
        values = _member(path, members[x], headers[x])
        targets = None if y is None else _member(path, members[y], headers[y]).array()
    data = from_stack(str(path), values, targets, request)
    data.notes.extend(notes)
    return data


def _header(stream: IO[bytes]) -> Header:
    first = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    return *read(stream), stream.tell()


def _stored_shape(name: str, header: Header) -> tuple[int, ...]:
    shape, fortran, dtype, _ = header
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects. Those are pickles, which can run code and are never loaded. "
            "Save numbers, or labels with .astype(str); for sequences of different lengths, use a table or .ts."
        )
    if not shape:
        raise InputError(f"{name} holds one value, not an array of patterns.")
    return shape[::-1] if fortran else shape


def _in_order(stack: Stack, header: Header) -> Stack:
    return Stack.of(stack.name, stack.array().T) if header[1] else stack


def _npy(path: Path) -> Stack:
    with reading(path, "an .npy file"):
        with packed.unpacked(path) as stream:
            header = _header(stream)
        name, shape, dtype, offset = str(path), _stored_shape(str(path), header), header[2], header[3]
        if not packed.is_gzip(path):
            return _in_order(packed.lying(name, path, offset, shape, dtype), header)
        packed.require_stored(name, shape, dtype, limits.DEFLATE_RATIO * path.stat().st_size)
        return _in_order(packed.streamed(name, lambda: packed.unpacked(path), offset, shape, dtype), header)


def _member(path: Path, member: zipfile.ZipInfo, header: Header) -> Stack:
    name = f"{path}: {member.filename.removesuffix('.npy')}"
    shape, dtype, offset = _stored_shape(name, header), header[2], header[3]
    most = limits.DEFLATE_RATIO * min(member.compress_size, path.stat().st_size)
    packed.require_stored(name, shape, dtype, min(member.file_size, most) - offset)

    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            yield stream

    if member.compress_type != zipfile.ZIP_STORED or member.file_size < LARGE_BYTES:
        return _in_order(packed.streamed(name, opened, offset, shape, dtype), header)
    start = _start(path, member)
    _require_checksum(name, path, start, member)
    return _in_order(packed.lying(name, path, start + offset, shape, dtype), header)


def _start(path: Path, member: zipfile.ZipInfo) -> int:
    """Where a member's bytes begin: after its local header of 30 bytes, its name and its extra field."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _require_checksum(name: str, path: Path, start: int, member: zipfile.ZipInfo) -> None:
    from isal.isal_zlib import crc32

    checksum = 0
    with path.open("rb") as file:
        file.seek(start)
        for done in range(0, min(member.file_size, path.stat().st_size), BLOCK_BYTES):
            checksum = crc32(file.read(min(BLOCK_BYTES, member.file_size - done)), checksum)
    if checksum != member.CRC:
        raise InputError(f"{name} is damaged: its checksum is wrong. Replace the file.")

"""IDX, the format of MNIST: two zero bytes, a type, a number of axes, their lengths and the values, all big-endian."""

import math
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays import packed
from parallel_nn.data.arrays.pairs import labels_beside
from parallel_nn.data.arrays.reading import from_stack
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, reading
from parallel_nn.errors import InputError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(path: Path) -> bool:
    with packed.unpacked(path) as stream:
        start = stream.read(4)
    return len(start) == 4 and start[:2] == b"\0\0" and start[2] in _TYPES and 1 <= start[3] <= 4


def read_idx(path: Path, request: Request) -> Dataset:
    values, labels = _array(path), None
    if request.purpose != "forecast" and len(values.shape) == 1:
        raise InputError(f"{path} holds labels. Name the file of images; its labels are found beside it.")
    if request.purpose != "forecast" and request.targets != "ignored":
        labels = labels_beside(path)
        if labels is None and request.targets == "required":
            raise InputError(
                f"{path} has no labels beside it. They are found by name: "
                "train-labels-idx1-ubyte for train-images-idx3-ubyte, with or without .gz."
            )
    data = from_stack(str(path), values, _array(labels).array() if labels else None, request)
    return replace(data, files=(labels,) if labels else ())


def _array(path: Path) -> Stack:
    with reading(path, "an IDX file"):
        if not is_idx(path):
            raise ValueError("it does not start as one")
        with packed.unpacked(path) as stream:
            _, _, code, axes = stream.read(4)
            shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
        name, dtype, offset, stored = str(path), np.dtype(_TYPES[code]), 4 + 4 * axes, path.stat().st_size
        size = offset + math.prod(shape) * dtype.itemsize
        if not packed.is_gzip(path):
            if stored > size:
                raise ValueError(f"it has {stored - size:,} bytes more than its shape {shape} needs")
            return packed.lying(name, path, offset, shape, dtype)
        packed.require_stored(name, shape, dtype, limits.DEFLATE_RATIO * stored)
        return packed.streamed(name, lambda: packed.unpacked(path), offset, shape, dtype)

"""Short ways to write small files, and to load them."""

import struct
import zlib

import numpy as np

from parallel_nn.data.loading import load_training
from parallel_nn.settings.data import DataSettings


def load(source, purpose="classify", test=None, seed=0, validation=0.0, **settings):
    return load_training(str(source), DataSettings(**settings), purpose, seed, test and str(test), validation)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def as_csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def png(width, height, depth, kind, rows, *chunks):
    def chunk(tag, data):
        return struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))

    header = (b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0))
    parts = [header, *chunks, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def idx(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    return (
        struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
        + array.astype(array.dtype.newbyteorder(">")).tobytes()
    )


def labels_of(split):
    return [split.encoding.classes[number] for number in split.train.targets]


def said(result, words):
    return any(words in note for note in result.notes)


def assert_same(first, second):
    first, second = first.gather(), second.gather()
    assert first.x.dtype == second.x.dtype and first.x.flags.c_contiguous and second.x.flags.c_contiguous
    for part in ("x", "y", "starts"):
        np.testing.assert_array_equal(getattr(first, part), getattr(second, part), strict=True)

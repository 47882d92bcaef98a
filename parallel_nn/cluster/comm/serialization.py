"""Python objects as a header and raw buffers, so that large arrays travel without being copied into a pickle."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from parallel_nn.models.patterns import Array

INLINE_BYTES = 1 << 14


def pack(value: Any) -> tuple[bytes, list[Array]]:
    buffers: list[Array] = []

    def keep_inline(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes > INLINE_BYTES:
            buffers.append(np.frombuffer(buffer.raw(), np.uint8))
        return buffer.raw().nbytes <= INLINE_BYTES

    body = pickle.dumps(value, protocol=5, buffer_callback=keep_inline)
    return pickle.dumps(([len(buffer) for buffer in buffers], body)), buffers


def unpack(header: Any, fill: Callable[[Array], None]) -> Any:
    """The object whose header this is. `fill` receives each of its buffers in turn."""
    sizes, body = pickle.loads(header)
    buffers = [np.empty(size, np.uint8) for size in sizes]
    for buffer in buffers:
        fill(buffer)
    return pickle.loads(body, buffers=buffers)


def chunks(values: Array, size: int) -> list[Array]:
    """A contiguous array as views of at most `size` bytes."""
    if values.nbytes <= size:
        return [values]
    assert values.flags.c_contiguous
    raw = values.reshape(-1).view(np.uint8)
    return [raw[start : start + size] for start in range(0, len(raw), size)]

"""Patterns as packed bits, and their exact products. `kernels/hopfield/bits.py` describes the layouts."""

import math

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned
from parallel_nn.models.patterns import Array, Patterns

CHUNK = 2**20
"""Values that are converted at a time."""


def words(length: int) -> int:
    return -(-length // 64)


def pack(patterns: Patterns) -> tuple[Array, Array]:
    """Patterns made bipolar, as bits (patterns, words), and each one's least and greatest value (patterns, 2).

    A pattern with values on both sides of zero, or with one value only, is +1 where it is positive. Any other is +1
    above its own mid-range. So two-valued data stay as they are, and no pattern's bits depend on the other patterns.
    """
    x, picks = patterns.x.reshape(-1, math.prod(patterns.shape)), np.ascontiguousarray(patterns.places, np.int64)
    bits, extremes = np.empty((len(picks), words(x.shape[1])), np.uint64), np.empty((len(picks), 2))
    if x.itemsize == 1:
        kernels.bits.pack(x.view(np.uint8), picks, 128 if x.dtype.kind == "i" else 0, bits, extremes)
        return bits, extremes
    for part in chunks(len(picks), x.shape[1]):
        rows = x[picks[part]]
        least, greatest = rows.min(axis=1).astype(float), rows.max(axis=1).astype(float)
        cut = np.where((least < 0) & (greatest > 0) | (least == greatest), 0, least / 2 + greatest / 2)
        bits[part], extremes[part] = pack_states((rows > cut[:, None]).view(np.int8)), np.c_[least, greatest]
    return bits, extremes


def pack_states(states: Array) -> Array:
    """Bipolar int8 rows as bits."""
    return pack(Patterns(states))[0]


def unpack(bits: Array, neurons: int) -> Array:
    """Bits as int8 rows of +1 and -1."""
    states = np.unpackbits(bits.view(np.uint8), axis=1, count=neurons, bitorder="little").view(np.int8)
    states += states
    states -= 1
    return states


def at_levels(states: Array, levels: Array) -> Array:
    """Bipolar states with the values (low, high) in place of (-1, +1), in the smallest type that holds those."""
    if tuple(levels) == (-1, 1):
        return states
    for kind in (np.uint8, np.int8):
        if all(level == round(level) and np.iinfo(kind).min <= level <= np.iinfo(kind).max for level in levels):
            levels = levels.astype(kind)
            break
    on = states > 0
    if levels.itemsize > 1:
        return np.where(on, levels[1], levels[0])
    low, high = levels.view(np.uint8)
    return (on.view(np.uint8) * (low ^ high) ^ low).view(levels.dtype)  # unlike np.where, this is vectorised


def chunks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that hold about CHUNK values."""
    height = max(WIDTH, CHUNK // columns // WIDTH * WIDTH)
    return [slice(start, min(start + height, rows)) for start in range(0, rows, height)]


def pattern_panels(bits: Array) -> Array:
    """Panels of the patterns, for products over the neurons."""
    panels = aligned((-(-len(bits) // WIDTH), bits.shape[1], WIDTH), np.uint64)
    panels.transpose(0, 2, 1)[np.divmod(np.arange(len(bits)), WIDTH)] = bits
    return panels


def neuron_panels(bits: Array) -> Array:
    """Panels of the neurons, for products over the patterns."""
    panels = aligned((64 // WIDTH * bits.shape[1], words(len(bits)), WIDTH), np.uint64)
    kernels.bits.transpose(bits, panels, aligned((64, WIDTH), np.uint64))
    return panels


def products(left: Array, right: Array, length: int, out: Array | None = None, *, upper: bool = False) -> Array:
    """The int32 products of all bipolar strings of `length` in two sets of panels, padding included.

    With `upper`, the 16 x 16 tiles below the diagonal are left as they were.
    """
    out = np.empty((WIDTH * len(left), WIDTH * len(right)), np.int32) if out is None else out
    kernels.bits.products(left, right, length, upper, out, aligned((WIDTH, WIDTH), np.int64))
    return out

"""The unit vectors that stand for patterns."""

import math
from functools import cache

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.models.sizes import FAINT, gains_for
from parallel_nn.models.tiles import spans


def features(x: Array, shape: tuple[int, ...], kind: str) -> Array:
    """Rows (n, N) with zero mean and unit length, in float64. A constant pattern gives zeros."""
    rows, lengths = centred_features(x, shape, kind)
    rows *= 1 / np.where(lengths > 0, lengths, 1)
    return rows


def centred_features(x: Array, shape: tuple[int, ...], kind: str) -> tuple[Array, Array]:
    """`features` at any length, and those lengths (n, 1). A pattern too faint to square is amplified first."""
    rows = _transformed(x, shape, kind)
    lengths = lengths_of(rows)
    if x.dtype == np.float64 and (faint := lengths[:, 0] < FAINT).any():
        rows[faint] = _transformed(x[faint] * gains_for(np.abs(x[faint]).max(axis=1, keepdims=True)), shape, kind)
        lengths[faint] = lengths_of(rows[faint])
    return rows, lengths


def _transformed(x: Array, shape: tuple[int, ...], kind: str) -> Array:
    """The "fourier" features are the square roots of |FFT(image - mean)|, which a cyclic shift leaves unchanged."""
    rows = _centred(x.astype(float), whole=x.dtype.kind != "f")
    if kind != "fourier":
        return rows
    halves = np.abs(np.fft.rfftn(rows.reshape(len(rows), *shape), axes=(1, 2)[: len(shape)])).reshape(len(rows), -1)
    halves[halves <= 1e-12 * lengths_of(rows)] = 0  # the root would magnify rounding
    return _centred(np.sqrt(halves, out=halves).take(mirrored(shape), axis=1), whole=False)


@cache
def mirrored(shape: tuple[int, ...]) -> Array:
    """Each frequency's place in the half spectrum of a real pattern, where |F(k)| = |F(-k)|."""
    places, last = np.indices(shape), min(len(shape), 2) - 1
    half = (*shape[:last], shape[last] // 2 + 1, *shape[last + 1 :])
    beyond = places[last] >= half[last]
    for axis in range(last + 1):
        places[axis][beyond] = -places[axis][beyond] % shape[axis]
    return np.ravel_multi_index(tuple(places), half).ravel()


def _centred(rows: Array, whole: bool) -> Array:
    """A constant row becomes exactly zero, for which the mean of whole numbers is enough."""
    if not whole:
        rows -= rows[:, :1].copy()
    rows -= (np.vecdot(rows, np.ones(rows.shape[1])) / rows.shape[1])[:, None]  # row by row, unlike a matrix product
    return rows


def lengths_of(rows: Array) -> Array:
    """(n, 1)"""
    return np.sqrt(np.vecdot(rows, rows))[:, None]


def require_no_blank(patterns: Patterns) -> None:
    """A constant row of a table only adds nothing, but a blank image is a mistake."""
    shape, size = patterns.shape, math.prod(patterns.shape)
    if len(shape) == 1:
        return
    rows, places, suspects = patterns.x.reshape(-1, size), patterns.places, np.arange(len(patterns))
    middle = (size + size // shape[0] * (shape[0] % 2 == 0)) // 2
    for pixel in (middle % size, size // 3, 2 * size // 3):  # a few pixels clear most images
        suspects = suspects[rows[places[suspects], pixel] == rows[places[suspects], 0]]
    blank = np.zeros(len(patterns), bool)
    for span in spans(len(suspects), size):
        blank[suspects[span]] = np.ptp(rows[places[suspects[span]]], axis=1) == 0
    if blank.any():
        raise InputError(
            f"Image {blank.argmax() + 1} of {len(blank)} is blank, so it has no shape to compare. "
            f"Remove the blank images ({blank.sum()} in all)."
        )

"""The unit vectors that stand for patterns."""

from functools import cache

import numpy as np

from parallel_nn.models.patterns import Array
from parallel_nn.models.sizes import FAINT, gains_for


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

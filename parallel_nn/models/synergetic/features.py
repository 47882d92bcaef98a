"""The unit vectors that stand for patterns."""

import numpy as np

from parallel_nn.models.patterns import Array


def features(x: Array, shape: tuple[int, ...], kind: str) -> Array:
    """Rows (n, N) with zero mean and unit length, in float64. A constant pattern gives zeros.

    The "fourier" features are the square roots of |FFT(image - mean)|, which a cyclic shift leaves unchanged.
    """
    q = _normalised(x.astype(float))
    if kind == "fourier":
        axes = (1, 2)[: len(shape)]
        magnitudes = np.abs(np.fft.fftn(q.reshape(len(q), *shape), axes=axes)).reshape(q.shape)
        magnitudes[magnitudes < 1e-12] = 0  # the root would magnify rounding
        q = _normalised(np.sqrt(magnitudes))
    return q


def _normalised(rows: Array) -> Array:
    rows -= rows[:, :1].copy()  # leaves a constant row exactly zero
    rows -= rows.mean(axis=1, keepdims=True)
    return unit(rows)


def unit(rows: Array) -> Array:
    """Scale the rows that are not zero to unit length, in place."""
    lengths = np.sqrt(np.einsum("ni,ni->n", rows, rows))[:, None]
    rows /= np.where(lengths > 0, lengths, 1)
    return rows

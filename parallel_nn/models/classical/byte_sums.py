"""Moments of 8-bit patterns from raw sums, which are whole numbers and so exact in any order.

The sums are of v = x - middle, with the middle chosen so that -128 <= v <= 127. They use a `Moments` as their room:
`means` holds the sums of v, and `scatter` those of v vᵀ. float64 holds them exactly up to 2^39 patterns.
"""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.classical.features import class_runs
from parallel_nn.models.classical.moments import Moments
from parallel_nn.models.patterns import Array

EXACT_ROWS = 1024
"""128² times this is 2^24, up to which float32 holds every whole number."""


def middle(dtype: np.dtype | str) -> int:
    return 128 if dtype == "uint8" else 0


def add_sums(sums: Moments, x: Array, picks: Array, labels: Array, large: bool) -> None:
    """Add the rows `picks` of x, whose `labels` are sorted. A `large` problem repays loading the integer kernel."""
    sums.counts[...] += np.bincount(labels, minlength=len(sums.counts))
    add = _add_by_kernel if large and kernels.byte_products.SUPPORTED else _add_by_blas
    groups = [(0, slice(None))] if sums.kind == "shared" else class_runs(labels)
    for group, run in groups:
        add(sums.means, sums.scatter[group], x, picks[run], labels[run])


def _add_by_blas(sums: Array, products: Array, x: Array, picks: Array, labels: Array) -> None:
    rows = EXACT_ROWS if products.ndim == 2 else EXACT_ROWS // 4
    for start in range(0, len(picks), rows):
        signed = x.take(picks[start : start + rows], axis=0)
        signed ^= middle(x.dtype)
        piece = signed.view(np.int8).astype(np.float32)
        for k, run in class_runs(labels[start : start + rows]):
            sums[k] += np.ones(run.stop - run.start, np.float32) @ piece[run]
        products += piece.T @ piece if products.ndim == 2 else np.einsum("ij,ij->j", piece, piece)


def _add_by_kernel(sums: Array, products: Array, x: Array, picks: Array, labels: Array) -> None:
    kernel = kernels.byte_products
    pitch = -(-x.shape[1] // kernel.TILE_COLUMNS) * kernel.TILE_COLUMNS
    pitch += 16 * (pitch % 32 == 0)  # an odd number of cache lines spreads a tall strip over all cache sets
    words, totals = aligned((kernel.DEPTH, pitch), np.uint32), aligned((pitch, pitch), np.int32)
    for start in range(0, len(picks), kernel.MOST_ROWS):
        span = slice(start, start + kernel.MOST_ROWS)
        new = np.zeros(sums.shape, np.int32)
        totals.fill(0)
        kernel.add_products(totals, new, words, x.view(np.uint8), picks[span], labels[span], middle(x.dtype))
        kernel.unfold(products, totals, new.sum(axis=0, dtype=np.float64))
        sums += new


def from_fractions(empty: Moments, x: Array, picks: Array, labels: Array, origin: Array) -> bool:
    """If the rows `picks` of a large real x are all bytes divided by 255, find their moments as those of bytes."""
    if not len(picks) or np.abs((x[picks[0]] * 255 + 0.5) % 1 - 0.5).max() > 1e-3:  # spares loading the kernel
        return False
    levels = np.empty((len(picks), x.shape[1]), np.uint8)
    recover = kernels.levels.from_float32 if x.dtype == np.float32 else kernels.levels.from_float64
    if not recover(levels, x, picks):
        return False
    add_sums(empty, levels, np.arange(len(picks)), labels, large=True)
    to_moments(empty, 255 * origin - middle(levels.dtype))
    empty.means[...] /= 255
    empty.scatter[...] /= 255**2
    return True


def to_moments(sums: Moments, origin: Array) -> None:
    """Turn raw sums into moments in place, with the means measured from `origin`, a point in terms of v.

    The sums are first moved, exactly, to the whole number c nearest to each class's mean. With s = Σv - n c,
    Σ(v - c)(v - c)ᵀ = Σv vᵀ - (Σv) cᵀ - c sᵀ, and the scatter is that less the small s sᵀ / n.
    """
    counts = np.maximum(sums.counts, 1)[:, None]
    nearest = (sums.means / counts).round()
    rest = sums.means - sums.counts[:, None] * nearest
    if sums.kind == "diagonal":
        sums.scatter[...] -= (sums.means + rest) * nearest
        sums.scatter[...] -= rest**2 / counts
    else:
        for group, scatter in enumerate(sums.scatter):
            own = slice(None) if sums.kind == "shared" else slice(group, group + 1)
            scatter -= np.vstack([sums.means[own], nearest[own]]).T @ np.vstack([nearest[own], rest[own]])
            scatter -= _twice(rest[own]).T @ _twice(rest[own] / counts[own] / 2)
    sums.means[...] = np.where(sums.counts[:, None] > 0, nearest - origin + rest / counts, 0)


def _twice(rows: Array) -> Array:
    """NumPy leaves BLAS out of a product that is one term deep."""
    return np.vstack([rows, rows])

"""Symmetric positive semi-definite systems, on NumPy's LAPACK alone so that no second BLAS is ever loaded."""

from functools import partial

import numpy as np

from parallel_nn.models.patterns import Array
from parallel_nn.resources import threads

DEPENDENT = 1e-12
"""A feature counts as a combination of others when they leave less than this share of its variance."""
BLOCK = 64
"""Columns of Cholesky's factor that are found together."""
BAND = 256
"""Rows below a block that one thread takes."""


def loaded(matrix: Array, weight: float, load: Array | float) -> Array:
    """weight x matrix + diag(load), as a new array."""
    result = weight * matrix
    result.flat[:: len(matrix) + 1] += load
    return result


def cholesky(matrix: Array) -> Array | None:
    """The lower triangle L with L Lᵀ = matrix, or None if the matrix is singular to working precision."""
    try:
        factor = np.linalg.cholesky(matrix.T, upper=True).T  # transposed, both copies to and from LAPACK run along rows
    except np.linalg.LinAlgError:
        return None
    return factor if np.all(factor.diagonal() ** 2 > DEPENDENT * matrix.diagonal()) else None


def inverse_lower(factor: Array) -> Array:
    """Invert a lower triangle in place, by halves: [[A, 0], [B, C]]⁻¹ = [[A⁻¹, 0], [-C⁻¹ B A⁻¹, C⁻¹]]."""
    half = len(factor) // 2
    if half < 24:
        factor[:] = np.linalg.inv(factor)
    else:
        first, last = inverse_lower(factor[:half, :half]), inverse_lower(factor[half:, half:])
        factor[half:, :half] = last @ -(factor[half:, :half] @ first)
    return factor


def block_factor(matrix: Array, least_pivot: float = DEPENDENT) -> Array | None:
    """Cholesky's L, with each block on its diagonal inverted, so that substitution is all matrix products.

    Only the lower triangle is read. None if the earlier features leave under `least_pivot` of one's variance.
    """
    size = len(matrix)
    factor = np.zeros((size, size))
    for start in range(0, size, BLOCK):
        own, known = slice(start, start + BLOCK), factor[start : start + BLOCK, :start]
        corner = cholesky(matrix[own, own] - known @ known.T)
        if corner is None or not np.all(corner.diagonal() ** 2 > least_pivot * matrix.diagonal()[own]):
            return None
        factor[own, own] = inverse_lower(corner)
        bands = [slice(first, first + BAND) for first in range(start + BLOCK, size, BAND)]
        threads.each(partial(_below_block, factor, matrix, own), bands)
    return factor


def _below_block(factor: Array, matrix: Array, own: slice, rows: slice) -> None:
    rest = matrix[rows, own] - factor[rows, : own.start] @ factor[own, : own.start].T
    factor[rows, own] = rest @ factor[own, own].T


def substituted(factor: Array, right: Array) -> Array:
    """(L Lᵀ)⁻¹ right, from `block_factor`."""
    x, blocks = np.array(right, float, order="C"), [slice(at, at + BLOCK) for at in range(0, len(factor), BLOCK)]
    for own in blocks:
        x[own] = factor[own, own] @ (x[own] - factor[own, : own.start] @ x[: own.start])
    for own in reversed(blocks):
        x[own] = factor[own, own].T @ (x[own] - factor[own.stop :, own].T @ x[own.stop :])
    return x


def solve(matrix: Array, right: Array, *, mixed_units: bool) -> Array:
    """matrix⁻¹ right, or the pseudo-inverse's. With `mixed_units`, that is taken with the diagonal scaled to 1."""
    if (factor := block_factor(matrix)) is not None:
        return substituted(factor, right)
    sizes = np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf) if mixed_units else np.ones(len(matrix))
    spread = np.sqrt(sizes)[:, None]
    return np.linalg.pinv(matrix / spread / spread.T, rtol=DEPENDENT, hermitian=True) @ (right / spread) / spread

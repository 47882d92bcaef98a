"""Symmetric positive semi-definite systems, on NumPy's LAPACK alone so that no second BLAS is ever loaded."""

import numpy as np

from parallel_nn.models.patterns import Array

DEPENDENT = 1e-12
"""A feature counts as a combination of others when they leave less than this share of its variance."""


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


def solve(matrix: Array, right: Array, *, mixed_units: bool) -> Array:
    """matrix⁻¹ right, or the pseudo-inverse's. With `mixed_units`, that is taken with the diagonal scaled to 1."""
    factor = cholesky(matrix)
    if factor is not None:
        inverse = inverse_lower(factor)
        return inverse.T @ (inverse @ right)
    sizes = np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf) if mixed_units else np.ones(len(matrix))
    spread = np.sqrt(sizes)[:, None]
    return np.linalg.pinv(matrix / spread / spread.T, rtol=DEPENDENT, hermitian=True) @ (right / spread) / spread

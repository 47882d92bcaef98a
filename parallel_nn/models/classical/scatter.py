"""The two forms in which the classes' scatter is held, and the solves that Bayes and least squares ask of them.

Both forms solve the same equations. U = diag(units²) is the sphere of the features measured in their units.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from parallel_nn.models.classical.features import measured
from parallel_nn.models.classical.moments import Moments
from parallel_nn.models.patterns import Array
from parallel_nn.models.solving import DEPENDENT, cholesky, inverse_lower, loaded, solve
from parallel_nn.models.tiles import spans
from parallel_nn.resources import threads


class Scatter(Protocol):
    """S_k is the scatter of class k about its mean, and S their sum."""

    counts: Array
    means: Array

    def traces(self) -> Array:
        """tr(U⁻¹ S_k) for each class; or for S alone, where the classes are not held apart."""

    def solve_means(self, weight: float, load: float) -> Array:
        """(weight S + load U)⁻¹ meansᵀ, (width, classes)."""

    def whitening(self, k: int, weight: float, load: float) -> tuple[Array, float] | None:
        """A matrix that measures distances by Σ = weight S_k + load U, and ln|Σ|. None if Σ is singular."""

    def ridge(self, first: int, targets: Array, load: float) -> Array:
        """The w that minimises |X w - t|² + load wᵀU w over the centred patterns of classes `first` and later.

        `targets` (those classes, columns) are each class's t, with a mean of zero over the patterns.
        """


class FeatureScatter:
    """The scatter itself, width x width. `whitening` gives the lower triangle A with Aᵀ A = Σ⁻¹."""

    def __init__(self, moments: Moments, units: Array) -> None:
        self.counts, self.means, self.scatter = moments.counts, moments.means, moments.scatter
        self.sphere = units**2
        self._later: tuple[int, Array] = (len(self.scatter), np.zeros(()))

    def traces(self) -> Array:
        diagonals = self.scatter if self.scatter.ndim == 2 else self.scatter.diagonal(axis1=1, axis2=2)
        return (diagonals / self.sphere).sum(axis=1)

    def solve_means(self, weight: float, load: float) -> Array:
        return solve(loaded(self.scatter[0], weight, load * self.sphere), self.means.T, mixed_units=True)

    def whitening(self, k: int, weight: float, load: float) -> tuple[Array, float] | None:
        factor = cholesky(loaded(self.scatter[k], weight, load * self.sphere))
        if factor is None:
            return None
        log_determinant = 2 * float(np.log(factor.diagonal()).sum())
        return inverse_lower(factor), log_determinant

    def ridge(self, first: int, targets: Array, load: float) -> Array:
        counts, means = self.counts[first:], self.means[first:]
        gaps = means - counts @ means / counts.sum()
        total = (gaps.T * counts) @ gaps
        total += self._from_class(first)
        total.flat[:: len(total) + 1] += load * self.sphere
        return solve(total, (gaps.T * counts) @ targets, mixed_units=True)

    def _from_class(self, first: int) -> Array:
        """The sum of S_k from `first` on. A cascade asks from its last stage back, so each sum extends the last."""
        known, total = self._later
        self._later = first, self.scatter[0] if len(self.scatter) == 1 else sum(self.scatter[first:known], total)
        return self._later[1]


class PatternScatter:
    """The Gram matrix G = Z Zᵀ of the patterns Z = (rows - origin) / units, for fewer patterns than features.

    Every solution is a combination of the patterns, so it is found in their space. With H the matrix that takes each
    pattern's class mean away, S = Zᵀ H Z. `whitening` gives the B (patterns of the class, width) of Woodbury's identity
    Σ⁻¹ = (I - Bᵀ B) / load, in units.
    """

    def __init__(self, gram: Array, rows: Array, labels: Array, classes: int, frame: tuple[Array, Array]) -> None:
        self.gram, self.rows, self.labels = gram, rows, labels
        self.origin, self.units = frame
        self.counts = np.bincount(labels, minlength=classes).astype(np.float64)
        self.averaging = (labels[:, None] == np.arange(classes)) / np.maximum(self.counts, 1)
        self.means = self._combine(self.averaging).T * self.units

    @cached_property
    def within(self) -> Array:
        """H G H"""
        return self._centred(self._centred(self.gram).T)

    def traces(self) -> Array:
        return np.maximum(np.bincount(self.labels, self.within.diagonal(), len(self.counts)), 0)

    def solve_means(self, weight: float, load: float) -> Array:
        overlaps = self._centred(self.gram @ self.averaging)
        if load == 0:  # the pseudo-inverse of Rᵀ R is Rᵀ (R Rᵀ)⁺² R
            inverse = np.linalg.pinv(self.within, rtol=DEPENDENT, hermitian=True)
            return self._combine(self._centred(inverse @ (inverse @ overlaps)) / weight) / self.units[:, None]
        explained = self._centred(solve(loaded(self.within, weight, load), weight * overlaps, mixed_units=False))
        return self._combine((self.averaging - explained) / load) / self.units[:, None]

    def whitening(self, k: int, weight: float, load: float) -> tuple[Array, float] | None:
        members = np.flatnonzero(self.labels == k)
        factor = cholesky(loaded(self.within[np.ix_(members, members)], weight, load)) if load else None
        if factor is None:
            return None
        spare = len(self.units) - len(members)
        log_determinant = 2 * (np.log(factor.diagonal()).sum() + np.log(self.units).sum()) + spare * np.log(load)
        residuals = (measured(self.rows[members], self.origin) - self.means[k]) / self.units
        return np.sqrt(weight) * inverse_lower(factor) @ residuals, float(log_determinant)

    def ridge(self, first: int, targets: Array, load: float) -> Array:
        members = np.flatnonzero(self.labels >= first)
        gram = self.gram[np.ix_(members, members)] if first else self.gram
        means = gram.mean(axis=0)
        filling = (gram.trace() - means.sum()) / len(gram) ** 2  # for the null direction that centring leaves
        gram = gram - means
        gram -= (means - means.mean() - filling)[:, None]
        gram.flat[:: len(gram) + 1] += load
        shares = solve(gram, targets[self.labels[members] - first], mixed_units=False)
        combination = np.zeros((len(self.labels), targets.shape[1]))
        combination[members] = shares - shares.mean(axis=0)
        return self._combine(combination) / self.units[:, None]

    def _centred(self, values: Array) -> Array:
        """H values."""
        return values - (self.averaging.T @ values)[self.labels]

    def _combine(self, shares: Array) -> Array:
        """Zᵀ shares, without ever holding Z whole."""
        cuts = spans(len(self.units), len(self.rows))
        pieces = threads.each(lambda cut: measured(self.rows[:, cut], self.origin[cut]).T @ shares, cuts)
        return np.concatenate(pieces) / self.units[:, None]

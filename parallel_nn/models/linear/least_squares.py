"""The weights that minimise Σ (w·x + w0 - t)² + ridge |w|², with t = +1 in the class and -1 outside it."""

from typing import Never

import numpy as np

from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.models.classical.moments import Kind
from parallel_nn.models.classical.one_pass import OnePass
from parallel_nn.models.classical.ranges import Ranges
from parallel_nn.models.classical.scatter import Scatter
from parallel_nn.models.linear.machine import LinearMachine
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import spans
from parallel_nn.settings.linear import LinearSettings

RANDOM_RIDGE = 0.03
"""The default for random features, whose squares sum to 1 however many there are."""
TILE_PRODUCTS = 2**30
"""Patterns x features² from which random features, which are float32 anyway, repay loading the register tile."""
TARGETS_AT_ONCE = 2**22
"""The targets are a table of classes by classes, which is solved for in runs of columns of about this many values."""


class LeastSquares(LinearMachine, OnePass):
    settings: LinearSettings[Never]

    def __init__(self, settings: LinearSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        kind: Kind = "per-class" if settings.multiclass == "cascade" else "shared"
        damped = settings.ridge is None or settings.ridge >= RANDOM_RIDGE
        large = problem.patterns >= self.width and problem.patterns * self.width**2 >= TILE_PRODUCTS
        self.in_float32 = settings.phi == "random" and damped and large and self.width % WIDTH == 0
        self.choose_form(settings, kind, expanded=settings.phi != "none")
        if settings.phi == "none":
            self.in_ranges, self.scale_free = settings.rescale and settings.ridge is None, settings.ridge == 0

    def needs_ranges(self, patterns: Patterns) -> bool:
        """Whole numbers that vary span 1 or more, so their units are known without a look."""
        return (patterns.x.dtype.kind == "f" or self.settings.phi != "none") and super().needs_ranges(patterns)

    def units(self, ranges: Ranges | None) -> Array:
        """A ridge of 1 would erase a feature of tiny values, so by default such a feature is measured in its range."""
        return np.minimum(super().units(ranges), 1)

    def solution(self, scatter: Scatter) -> Arrays:
        classes = self.problem.classes
        coefficients, intercepts = np.zeros((self.width, classes)), np.full(classes, -1.0)
        if self.settings.multiclass == "argmax":
            for columns in spans(classes, classes, TARGETS_AT_ONCE):
                targets = np.where(np.arange(classes)[:, None] == np.arange(classes)[columns], 1.0, -1.0)
                coefficients[:, columns], intercepts[columns] = self._stage(scatter, 0, targets)
        else:
            # The class against all later ones. BLAS sums a contiguous column in another order, to other bits.
            leading = np.full((classes, 2), -1.0)[:, :1]
            leading[0] = 1
            for k in np.flatnonzero(scatter.counts)[::-1].tolist():
                coefficients[:, k : k + 1], intercepts[k : k + 1] = self._stage(scatter, k, leading[: classes - k])
        return {"coefficients": coefficients, "intercepts": intercepts}

    def _stage(self, scatter: Scatter, first: int, targets: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts from the classes `first` and later, whose targets are the rows of `targets`."""
        ridge = self.settings.ridge
        if ridge is None:
            ridge = RANDOM_RIDGE if self.settings.phi == "random" else 1.0
        shares = scatter.counts[first:] / scatter.counts[first:].sum()
        coefficients = scatter.ridge(first, targets - shares @ targets, ridge)
        return coefficients, shares @ targets - shares @ scatter.means[first:] @ coefficients

"""The weights that minimise Σ (w·x + w0 - t)² + ridge |w|², with t = +1 in the class and -1 outside it."""

import numpy as np

from parallel_nn.models.classical.one_pass import OnePass
from parallel_nn.models.classical.scatter import Scatter
from parallel_nn.models.linear.machine import LinearMachine
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.linear import LinearSettings

RANDOM_RIDGE = 0.03
"""The default for random features, whose squares sum to 1 however many there are."""


class LeastSquares(LinearMachine, OnePass):
    def __init__(self, settings: LinearSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.choose_form("per-class" if settings.multiclass == "cascade" else "shared", expanded=settings.phi != "none")

    def units(self, patterns: Patterns) -> Array:
        """A ridge of 1 would erase a feature of tiny values, so by default such a feature is measured in its range."""
        if self.settings.ridge is None and patterns.x.dtype.kind == "f":
            return np.minimum(super().units(patterns), 1)
        return np.ones(self.width)

    def solution(self, scatter: Scatter) -> Arrays:
        classes = self.problem.classes
        targets = 2 * np.eye(classes) - 1
        if self.settings.multiclass == "argmax":
            coefficients, intercepts = self._stage(scatter, 0, targets)
            return {"coefficients": coefficients, "intercepts": intercepts}
        coefficients, intercepts = np.zeros((self.width, classes)), np.full(classes, -1.0)
        for k in np.flatnonzero(scatter.counts)[::-1].tolist():
            stage = slice(k, k + 1)
            coefficients[:, stage], intercepts[stage] = self._stage(scatter, k, targets[k:, stage])
        return {"coefficients": coefficients, "intercepts": intercepts}

    def _stage(self, scatter: Scatter, first: int, targets: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts from the classes `first` and later, whose targets are the rows of `targets`."""
        ridge = self.settings.ridge
        if ridge is None:
            ridge = RANDOM_RIDGE if self.settings.phi == "random" else 1.0
        shares = scatter.counts[first:] / scatter.counts[first:].sum()
        coefficients = scatter.ridge(first, targets - shares @ targets, ridge)
        return coefficients, shares @ targets - shares @ scatter.means[first:] @ coefficients

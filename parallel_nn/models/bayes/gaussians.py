"""g_k(x) = ln π_k - ½ ln|Σ_k| - ½ (x - μ_k)ᵀ Σ_k⁻¹ (x - μ_k), and the probabilities softmax(g)."""

from collections.abc import Mapping
from typing import Never

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.models.checking import ArraySpec, Specs
from parallel_nn.models.classical.discriminant import NEVER
from parallel_nn.models.classical.features import measured
from parallel_nn.models.classical.one_pass import OnePass
from parallel_nn.models.classical.scatter import FeatureScatter, Scatter
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import spans
from parallel_nn.settings.bayes import BayesSettings

VARIANCE_FLOOR = 1e-9
"""Share of the largest feature's variance that is added to diagonal ones, as in scikit-learn's GaussianNB."""
UNKNOWN_VARIANCE = 0.01
"""In squared ranges: the classes' variance when no class holds two different patterns."""
PANEL = 128


class Gaussians(OnePass):
    name = "bayes"
    settings: BayesSettings[Never]

    def __init__(self, settings: BayesSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        if settings.priors is not None and len(settings.priors) not in (1, problem.classes):
            raise InputError(
                f"--priors has {len(settings.priors)} numbers, but the data has {problem.classes} classes. "
                "Give one for each class, or a single number to make them equal."
            )
        self.choose_form(settings, settings.covariance)
        self.in_ranges = settings.shrinkage is None
        self.least_scored = 512 if self.kind == "per-class" else 64

    def learned_specs(self, weights: Mapping[str, Array]) -> Specs:
        classes = self.problem.classes
        each, table = ArraySpec((classes,)), ArraySpec((classes, self.width))
        specs = {"means": table, "priors": each, "intercepts": each}
        if self.kind == "shared":
            return specs | super().learned_specs(weights)
        if self.kind == "diagonal":
            return specs | {"variances": table}
        if self.gram:
            return specs | {"whitening": ArraySpec((classes, None, self.width)), "loads": each}
        return specs | {"whitening": ArraySpec((classes, self.width, self.width))}

    def solution(self, scatter: Scatter) -> Arrays:
        seen = scatter.counts > 0
        priors = scatter.counts if self.settings.priors is None else seen * np.array(self.settings.priors)
        priors = priors / priors.sum()
        fit = {"shared": self._shared, "per-class": self._per_class, "diagonal": self._diagonal}[self.kind]
        weights = fit(scatter)
        intercepts = np.where(seen, weights["intercepts"] + np.log(np.where(seen, priors, 1)), NEVER)
        return {**weights, "means": scatter.means.copy(), "priors": priors, "intercepts": intercepts}

    def _mixture(self, counts: Array, traces: Array) -> tuple[Array, Array]:
        """The weight and the load in Σ = weight S + load U, which is (1 - s) S / n + s v U, for each scatter S.

        A given shrinkage s takes v from S's own trace. Otherwise s = d / (d + n), a prior that counts as one pattern
        for each feature, and v is the variance within all classes, which a class of one pattern then borrows.
        """
        pooled = traces.sum() / (counts.sum() * self.width)
        counts, shrinkage = np.maximum(counts, 1), self.settings.shrinkage
        if shrinkage is None:
            shrinkage = self.width / (self.width + counts)
            variances = np.full(len(counts), pooled if pooled > 1e-14 else UNKNOWN_VARIANCE)
        else:
            variances = np.where(traces > 0, traces / (counts * self.width), pooled or 1.0)
        return (1 - shrinkage) / counts, shrinkage * variances

    def _shared(self, scatter: Scatter) -> Arrays:
        [weight], [load] = self._mixture(scatter.counts.sum(keepdims=True), scatter.traces().sum(keepdims=True))
        coefficients = scatter.solve_means(weight, load)
        return {"coefficients": coefficients, "intercepts": -0.5 * np.einsum("kj,jk->k", scatter.means, coefficients)}

    def _diagonal(self, scatter: Scatter) -> Arrays:
        assert isinstance(scatter, FeatureScatter)
        weights, loads = self._mixture(scatter.counts, scatter.traces())
        variances = weights[:, None] * scatter.scatter + loads[:, None] * scatter.sphere
        if self.settings.shrinkage is not None:
            shares = scatter.counts / scatter.counts.sum()
            between = shares @ (scatter.means - shares @ scatter.means) ** 2
            variances += VARIANCE_FLOOR * ((scatter.scatter.sum(axis=0) / scatter.counts.sum() + between).max() or 1.0)
        return {"variances": variances, "intercepts": -0.5 * np.log(variances).sum(axis=1)}

    def _per_class(self, scatter: Scatter) -> Arrays:
        weights, loads = self._mixture(scatter.counts, scatter.traces())
        rows = int(scatter.counts.max()) if self.gram else self.width
        whitening, intercepts = np.zeros((len(loads), rows, self.width)), np.zeros(len(loads))
        for k in np.flatnonzero(scatter.counts).tolist():
            found = scatter.whitening(k, weights[k], loads[k])
            if found is None:
                raise InputError(
                    f"With {setting('shrinkage')} {self.settings.shrinkage}, a class of {scatter.counts[k]:.0f} "
                    "patterns has a singular covariance: it has too few patterns, "
                    "or features that are constant or follow from "
                    f"others. Raise {setting('shrinkage')}, or leave it out."
                )
            whitening[k, : len(found[0])], intercepts[k] = found[0], -0.5 * found[1]
        return {"whitening": whitening, "intercepts": intercepts, **({"loads": loads} if self.gram else {})}

    def scores(self, features: Array) -> Array:
        if self.kind == "shared":
            return super().scores(features)
        centred = measured(features, self.weights["origin"])
        distances = np.zeros((len(centred), self.problem.classes))
        for k in np.flatnonzero(self.weights["priors"]).tolist():
            distances[:, k] = self._distances(centred - self.weights["means"][k], k)
        return self.weights["intercepts"] - 0.5 * distances

    def _distances(self, gaps: Array, k: int) -> Array:
        """gapᵀ Σ_k⁻¹ gap for each row of `gaps`, which are overwritten."""
        if self.kind == "diagonal":
            return np.square(gaps, out=gaps) @ (1 / self.weights["variances"][k])
        whitening = self.weights["whitening"][k]
        if self.gram:
            gaps /= self.weights["units"]
            return (_squares(gaps) - _squares(gaps @ whitening.T)) / self.weights["loads"][k]
        panels = spans(self.width, 1, PANEL)  # the whitening is a lower triangle, whose zeros are skipped
        return sum((_squares(gaps[:, : cut.stop] @ whitening[cut, : cut.stop].T) for cut in panels), np.zeros(()))

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        found = super().predict(patterns, first)
        odds = np.exp(found["scores"] - found["scores"].max(axis=1, keepdims=True))
        return {**found, "probabilities": odds / odds.sum(axis=1, keepdims=True)}


def _squares(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)

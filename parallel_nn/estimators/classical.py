"""The linear and the Bayes classifier."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from parallel_nn.cluster.running import Placement
from parallel_nn.errors import InputError
from parallel_nn.estimators.classifier import Classifier
from parallel_nn.estimators.estimator import Fitted
from parallel_nn.models.patterns import Array


class Incremental(Classifier):
    def _add(self, X: Any, y: Any, classes: Any, placement: Placement, **changes: Any) -> Fitted:
        if self.__sklearn_is_fitted__():
            if self.run_.settings.form == "gram":
                raise InputError("The last fit was in the Gram form, which keeps no moments. Fit with form='scatter'.")
            self._require_unchanged("covariance", "rule", "multiclass", "phi", "degree", "phi_features")
        return self._learn_more(X, y, classes, placement, form="scatter", **changes)


class BayesClassifier(Incremental, model="bayes"):
    """Bayes' rule for Gaussian classes: linear or quadratic discriminant analysis, or naive Bayes."""

    _per_class = "priors"

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add patterns to the moments and solve again. The default shrinkage keeps the first call's ranges."""
        return self._keep(self._on_master(partial(self._add, X, y, classes)))

    def predict_proba(self, X: Any) -> Array:
        """(patterns, classes), in the order of `classes_`."""
        return self._answers(X)["probabilities"][:, self._columns]

    def predict_log_proba(self, X: Any) -> Array:
        """Finite even where the probability rounds to zero."""
        scores = self._answers(X)["scores"][:, self._columns]
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def decision_function(self, X: Any) -> Array:
        """Each class's log-probability but for a term common to all; for two classes, the second one's log-odds."""
        return self._decision(self._answers(X)["scores"])

    @property
    def means_(self) -> Array:
        """(classes, features)."""
        return self.weights_["means"][self._columns] + self.weights_["origin"]

    @property
    def priors_(self) -> Array:
        return self.weights_["priors"][self._columns]


class LinearClassifier(Incremental, model="linear"):
    """Least squares, the pocket perceptron or piecewise-linear boundaries, with an optional Φ map in front."""

    rule: str

    @available_if(lambda self: self.rule != "piecewise")
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add patterns to the least-squares solution, or run the perceptron through them once."""
        return self._keep(self._on_master(partial(self._add, X, y, classes, epochs=1)))

    def decision_function(self, X: Any) -> Array:
        """Each class's score, or in a cascade each stage's. For two classes, positive where the second one wins."""
        scores, settings = self._answers(X)["scores"], self.run_.settings
        return self._decision(scores) if settings.rule == "piecewise" else self._planes(scores)

    @property
    def coef_(self) -> Array:
        """(classes, features), or (1, features) for two classes. Only planes in the features themselves have it."""
        if self.run_.settings.rule == "piecewise" or self.run_.settings.phi != "none":
            raise AttributeError("These boundaries are not planes in the features; see weights_.")
        return np.atleast_2d(self._planes(self.weights_["coefficients"]).T)

    @property
    def intercept_(self) -> Array:
        return self._planes(self.weights_["intercepts"][None]).ravel() - self.coef_ @ self.weights_["origin"]

    def _planes(self, columns: Array) -> Array:
        """Columns in the order of `classes_`. Two classes are told apart by the run's first column alone."""
        if len(self._columns) == 2:
            return columns[:, 0] * (1 if self._columns[0] else -1)
        return columns[:, self._columns]

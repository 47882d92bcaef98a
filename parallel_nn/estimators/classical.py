"""The linear and the Bayes classifier."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from parallel_nn.cluster.running import Placement
from parallel_nn.errors import InputError
from parallel_nn.estimators.classifier import Classifier
from parallel_nn.estimators.estimator import Fitted
from parallel_nn.estimators.keywords import spelling_keywords
from parallel_nn.estimators.read_only import read_only
from parallel_nn.models.patterns import Array
from parallel_nn.settings.linear import LinearSettings
from parallel_nn.settings.moments import MomentSettings


class Incremental(Classifier):
    def _add(self, X: Any, y: Any, classes: Any, placement: Placement, **changes: Any) -> Fitted:
        if self.__sklearn_is_fitted__():
            if self.run_.settings_as(MomentSettings).form == "gram":
                raise InputError("The last fit was in the Gram form, which keeps no moments. Fit with form='scatter'.")
            self._require_unchanged("covariance", "rule", "multiclass", "phi", "degree", "phi_features")
        return self._learn_more(X, y, classes, placement, form="scatter", **changes)

    def _gains(self) -> Array | float:
        """What the features are multiplied by before all else. Only very small features have any."""
        return self.weights_.get("gains", 1.0)


class BayesClassifier(Incremental, model="bayes"):
    """Bayes' rule for Gaussian classes: linear or quadratic discriminant analysis, or naive Bayes."""

    _per_class = "priors"

    @spelling_keywords
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add patterns to the moments and solve again."""
        return self._learn(partial(self._add, X, y, classes))

    @spelling_keywords
    def predict_proba(self, X: Any) -> Array:
        """(patterns, classes), in the order of `classes_`."""
        return self._answers(X, "probabilities")["probabilities"][:, self._columns]

    @spelling_keywords
    def predict_log_proba(self, X: Any) -> Array:
        """Finite even where the probability rounds to zero."""
        scores = self._answers(X, "scores")["scores"][:, self._columns]
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    @spelling_keywords
    def decision_function(self, X: Any) -> Array:
        """Each class's log-probability but for a term common to all; for two classes, the second one's log-odds."""
        return self._decision(self._answers(X, "scores")["scores"])

    @property
    def means_(self) -> Array:
        """(classes, features)."""
        return read_only((self.weights_["means"][self._columns] + self.weights_["origin"]) / self._gains())

    @property
    def priors_(self) -> Array:
        return read_only(self.weights_["priors"][self._columns])


class LinearClassifier(Incremental, model="linear"):
    """Least squares, the pocket perceptron or piecewise-linear boundaries, with an optional Φ map in front."""

    rule: str

    @available_if(lambda self: self.rule != "piecewise")
    @spelling_keywords
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add patterns to the least-squares solution, or run the perceptron through them once."""
        return self._learn(partial(self._add, X, y, classes, epochs=1))

    @spelling_keywords
    def decision_function(self, X: Any) -> Array:
        """Each class's score, or in a cascade each stage's. For two classes, positive where the second one wins."""
        scores, settings = self._answers(X, "scores")["scores"], self.run_.settings_as(LinearSettings)
        return self._decision(scores) if settings.rule == "piecewise" else self._planes(scores)

    @property
    def coef_(self) -> Array:
        """(classes, features), or (1, features) for two classes. Only planes in the features themselves have it."""
        settings = self.run_.settings_as(LinearSettings)
        if settings.rule == "piecewise" or settings.phi != "none":
            raise AttributeError("These boundaries are not planes in the features; see weights_.")
        return read_only(np.atleast_2d(self._planes(self.weights_["coefficients"]).T) * self._gains())

    @property
    def intercept_(self) -> Array:
        at_origin = self._planes(self.weights_["intercepts"][None]).ravel()
        return read_only(at_origin - (self.coef_ / self._gains()) @ self.weights_["origin"])

    def _planes(self, columns: Array) -> Array:
        """Columns in the order of `classes_`. Two classes are told apart by the run's first column alone."""
        if len(self._columns) == 2:
            return columns[:, 0] * (1 if self._columns[0] else -1)
        return columns[:, self._columns]

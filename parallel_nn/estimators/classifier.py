"""Estimators that answer with labels.

A run numbers its classes in natural order ("s2" before "s10"), and scikit-learn in NumPy's. `_labels` is in the
run's order, `classes_` in NumPy's, and `_columns` picks the latter from the former.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from parallel_nn.cluster.running import Placement
from parallel_nn.data.arrays.stacks import require_finite
from parallel_nn.data.dataset import Split, listed
from parallel_nn.data.labels import matched, numbered
from parallel_nn.errors import InputError
from parallel_nn.estimators.estimator import Estimator, Fitted
from parallel_nn.estimators.keywords import spelling_keywords
from parallel_nn.jobs.assessing import UNKNOWN
from parallel_nn.models.patterns import Array
from parallel_nn.settings.model import ModelSettings


def label_column(y: Any) -> Array:
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iu"  # the check takes a tenth of a small fit
    labels = y if is_plain else column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        require_finite("y", labels)
        check_classification_targets(labels)
    return labels


def as_given(labels: Array, numbers: Array) -> Array:
    """The user's own value, in its own type, for each class number."""
    places = np.zeros(numbers.max() + 1, np.int64)
    places[numbers] = np.arange(len(numbers))
    return labels[places]


class Classifier(ClassifierMixin, Estimator):
    _per_class: ClassVar[str] = ""
    """The keyword that holds a value for each class, if there is one."""
    classes_: Array

    @spelling_keywords
    def predict(self, X: Any) -> Array:
        """Each pattern's label."""
        return self._named(self._answers(X, "prediction")["prediction"])

    def _fit(self, X: Any, y: Any, placement: Placement) -> Fitted:
        y = None if y is None else label_column(y)
        data = self._first_split(X, y, self._settings().purpose)
        labels = None
        if y is not None:  # validation patterns are moved to the end, so the data's numbers are not in y's order
            labels = as_given(y, numbered(y, "y")[0] if data.validation else data.train.targets)
        return self._train(self._settings_for(labels), data, placement), labels

    def _settings_for(self, labels: Array | None, **changes: Any) -> ModelSettings[None]:
        """The settings, with values for each class taken from a mapping, or from the order of `classes_`."""
        given = changes[self._per_class] = self._keywords().get(self._per_class)
        if labels is not None and isinstance(given, Mapping):
            if unknown := given.keys() - set(labels.tolist()):
                raise InputError(f"{self._per_class} names {listed(sorted(unknown, key=str))}, which y does not hold.")
            changes[self._per_class] = [given.get(label, 1) for label in labels.tolist()]
        elif labels is not None and np.asarray(given).shape == labels.shape:
            changes[self._per_class] = np.array(given)[np.argsort(labels, kind="stable").argsort()].tolist()
        return self._settings(**changes)

    def _learn_more(self, X: Any, y: Any, classes: Any, placement: Placement, **changes: Any) -> Fitted:
        """Train on from the last state, or for the first time, on patterns that need not show every class."""
        y = label_column(y)
        if not self.__sklearn_is_fitted__():
            data, labels = self._opening(X, y, classes, **changes)
            return self._train(self._settings_for(labels, **changes), data, placement), labels
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}.")
        patterns = self._patterns(X, every_step=False)
        data = self._sequel(patterns, _numbers(y, self.run_.encoding.classes, len(patterns)))
        return self._train(
            self._settings_for(self._labels, **changes), data, placement, self._last_state()
        ), self._labels

    def _opening(self, X: Any, y: Array, classes: Any, **changes: Any) -> tuple[Split, Array]:
        if classes is None:
            raise InputError("classes must be passed on the first call to partial_fit: all labels that will ever come.")
        numbers, known = numbered(label_column(classes), "classes")
        if len(known) < 2:
            raise InputError("classes holds only one class. A classifier needs two or more.")
        # As for classes, but content with one of them.
        data = self._first_split(X, np.zeros(len(y)), "regress", **changes)
        encoding = replace(data.encoding, purpose="classify", classes=known, outputs=())
        patterns = replace(data.train, y=_numbers(y, known, len(data.train)))
        return Split(patterns, None, encoding), as_given(np.asarray(classes), numbers)

    def _keep(self, fitted: Fitted) -> Self:
        run, labels = fitted
        self._labels = np.array(run.encoding.classes) if labels is None else labels
        self._columns = np.argsort(self._labels, kind="stable")
        self.classes_ = self._labels[self._columns]
        return super()._keep(fitted)

    def _settings(self, **changes: Any) -> ModelSettings[None]:
        return super()._settings(**{self._per_class: None, **changes})

    def _named(self, numbers: Array) -> Array:
        """Labels for class numbers. No class, -1, is "unknown" among text and one below the lowest label otherwise."""
        if min(numbers.tolist()) >= 0:
            return self._labels[numbers]
        if self._labels.dtype.kind in "buif":
            return np.append(self._labels, min(-1, int(self._labels.min()) - 1))[numbers]
        return np.append(self._labels, UNKNOWN)[numbers]

    def _decision(self, scores: Array) -> Array:
        """Scores as scikit-learn lays them out: for two classes, the second one's lead."""
        scores = scores[:, self._columns]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def _numbers(y: Array, known: tuple[Any, ...], patterns: int) -> Array:
    if len(y) != patterns:
        raise InputError(f"X has {patterns:,} patterns but y has {len(y):,} labels. Give one for each pattern.")
    numbers, found = numbered(y, "y")
    renumbered, every = matched(found, known)
    if len(every) > len(known):
        raise InputError(f"y has the new labels {listed(every[len(known) :])}. Name them in the first call's classes.")
    return renumbered[numbers]

"""The Elman network."""

from dataclasses import Field, asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays, history_like
from parallel_nn.errors import InputError
from parallel_nn.estimators.classifier import Classifier
from parallel_nn.estimators.estimator import Estimator, Fitted, owning_for_python
from parallel_nn.estimators.keywords import chosen, spelling_keywords
from parallel_nn.models.elman.model import Elman
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings

GOING_ON_RATE = 0.02
"""The share of the learning rate at which `partial_fit` goes on from a fit that had let the rate fall to nothing."""


class Network(Estimator):
    """What the classifier and the regressor share."""

    seed: int
    learning_rate: float | None
    model_: Elman

    @spelling_keywords
    def export(self, path: str | PathLike[str], *, step: bool = False, lengths: bool = False) -> None:
        """Write the network as ONNX, as `parallel-nn export` does. An earlier file is replaced."""
        from parallel_nn.storage.exporting import write_onnx

        check_is_fitted(self)
        with owning_for_python(path):
            write_onnx(Path(path), self.run_, step=step, lengths=lengths)

    def _one_epoch(self) -> dict[str, Any]:
        """The settings of a `partial_fit`. The seed moves on with the updates, so that each call shuffles anew."""
        changes: dict[str, Any] = {"epochs": 1, "schedule": "constant", "warmup": 0}
        changes |= {"validation": 0.0, "split": None}
        if not self.__sklearn_is_fitted__():
            return changes
        self._require_unchanged(*ElmanSettings.NETWORK, "optimizer")
        left_open = {name for name, value in self._keywords().items() if value is None} - {"batch", "lanes"}
        last = self.run_.settings_as(ElmanSettings)
        kept = {name: value for name, value in asdict(last).items() if name in left_open}
        if last.learning_rate and self.learning_rate == self._rate_keyword:  # else the user has chosen a new rate
            kept["learning_rate"] = last.learning_rate * (1 if last.schedule == "constant" else GOING_ON_RATE)
        return kept | changes | {"seed": (self.seed + int(self.run_.progress["updates"][0])) % 2**63}

    def _keep(self, fitted: Fitted) -> Self:
        self._rate_keyword = self.learning_rate
        return super()._keep(fitted)

    def _last_state(self) -> Arrays:
        """Training goes on from the weights that answer, which after early stopping are not the latest."""
        stale = ("progress/current.", "progress/scores")
        return {name: values for name, values in self.run_.state().items() if not name.startswith(stale)}


class ElmanClassifier(Network, Classifier, model="elman"):
    """An Elman recurrent network that gives a class to each image, sequence or row of a table."""

    _per_class = "class_weights"

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        return chosen(ElmanSettings, skip=["task"]) + chosen(DataSettings, ["split"]), {}

    @spelling_keywords
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One epoch at a constant learning rate. The first call fixes the inputs' scaling, and needs all `classes`."""
        return self._learn(partial(self._learn_more, X, y, classes, **self._one_epoch()))

    @spelling_keywords
    def predict_proba(self, X: Any) -> Array:
        """(patterns, classes), in the order of `classes_`."""
        return self._answers(X, "probabilities")["probabilities"][:, self._columns]

    @spelling_keywords
    def advance(self, X: Any, state: Arrays | None = None) -> tuple[Array, Arrays]:
        """Read the next stretch of some sequences: the probabilities so far, and the state for the next call."""
        patterns = self._patterns(X)
        answers, state = self.model_.advance(patterns, state)
        return answers["probabilities"][:, self._columns], state


def _forecasts(regressor: "ElmanRegressor") -> bool:
    return regressor.task == "forecast"


class ElmanRegressor(RegressorMixin, Network, model="elman"):
    """An Elman recurrent network with real outputs, for each pattern or for each step.

    With task="forecast", `fit` takes one series, (steps,) or (steps, columns), and `forecast` continues it.
    """

    task: str

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        own = chosen(ElmanSettings, skip=["class_weights"]) + chosen(DataSettings, ["window", "stride", "split"])
        return own, {"task": "regress"}

    @available_if(lambda self: not _forecasts(self))
    @spelling_keywords
    def partial_fit(self, X: Any, y: Any) -> Self:
        """One epoch at a constant learning rate. The first call fixes the scaling of the inputs and the targets."""
        return self._learn(partial(self._learn_more, X, y))

    @spelling_keywords
    def predict(self, X: Any) -> Any:
        """Targets shaped like y. For a forecast, each row of the series X after its first window, one step ahead."""
        patterns = self._patterns(X)
        return self._shaped(self._answers_for(patterns, "prediction")["prediction"], patterns)

    @spelling_keywords
    def advance(self, X: Any, state: Arrays | None = None) -> tuple[Any, Arrays]:
        """Read the next stretch of some sequences: its predictions, and the state for the next call."""
        patterns = self._patterns(X)
        answers, state = self.model_.advance(patterns, state)
        return self._shaped(answers["prediction"], patterns), state

    @available_if(_forecasts)
    @spelling_keywords
    def forecast(self, steps: int, history: Any = None) -> Array:
        """The rows that follow `history`, or the training series."""
        check_is_fitted(self)
        encoding = self.run_.encoding
        window = np.array(encoding.tail) if history is None else history_like(history, encoding)
        return self._shaped(self.model_.forecast(window, steps))

    @spelling_keywords
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², over all steps where each has a target. A forecast is scored against the series X itself."""
        found = self.predict(X)
        if self.run_.encoding.per_step:
            found, y = (np.concatenate([np.reshape(part, (len(part), -1)) for part in each]) for each in (found, y))
        elif y is None and _forecasts(self):
            y = np.asarray(X, np.float64)[-len(found) :]
        return float(r2_score(y, found, sample_weight=sample_weight))

    def _fit(self, X: Any, y: Any, placement: Placement, **changes: Any) -> Fitted:
        settings: ElmanSettings[None] = ElmanSettings.pick(self._keywords() | changes)
        if settings.task == "classify":
            raise InputError("task must be 'regress' or 'forecast'. For classes, use ElmanClassifier.")
        if settings.task == "forecast" and y is not None:
            raise InputError("A forecast learns from the series X alone. Leave y out, or give task='regress'.")
        data = self._first_split(X, y, settings.task, **changes)
        first = _first(X if y is None else y)
        return self._train(settings, data, placement), np.ndim(first) == data.encoding.per_step

    def _learn_more(self, X: Any, y: Any, placement: Placement) -> Fitted:
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, placement, **self._one_epoch())
        patterns, encoding = self._patterns(X, every_step=False), self.run_.encoding
        targets = from_arrays(X, y, "regress", self.layout, encoding.settings).train
        if (targets.per_step, targets.targets.shape[-1]) != (encoding.per_step, len(encoding.outputs)):
            raise InputError("y is not shaped as it was on the first call. Give the same targets, or call fit.")
        data = self._sequel(patterns, targets.targets)
        return self._train(self._settings(**self._one_epoch()), data, placement, self._last_state()), self._bare

    def _keep(self, fitted: Fitted) -> Self:
        run, bare = fitted
        self._bare = len(run.encoding.outputs) == 1 and bare is not False  # targets have no axis for the outputs
        return super()._keep(fitted)

    def _shaped(self, targets: Array, patterns: Patterns | None = None) -> Any:
        targets = targets[..., 0] if self._bare else targets
        if patterns is not None and patterns.starts is not None and self.run_.encoding.per_step:
            return np.split(targets, patterns.lengths.cumsum()[:-1])
        return targets

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.required = True, not _forecasts(self)
        return tags


def _first(values: Any) -> Any:
    return values[0] if isinstance(values, list | tuple) else np.asarray(values)[0]

"""The Elman network."""

from abc import abstractmethod
from dataclasses import Field, asdict, dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from parallel_nn.cluster.events import Note
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Loaded, Split
from parallel_nn.data.in_memory import from_arrays, loaded_like
from parallel_nn.data.labels import numbered
from parallel_nn.data.validation import validated_on
from parallel_nn.errors import InputError
from parallel_nn.estimators.classifier import Classifier, as_given, label_column
from parallel_nn.estimators.estimator import Estimator, Fitted, owning_for_python
from parallel_nn.estimators.forecasting import SERIES_KEYWORDS, Forecasting, forecasts
from parallel_nn.estimators.keywords import chosen, spelling_keywords
from parallel_nn.jobs.warm_start import inherited, warm_start
from parallel_nn.models.elman.model import Elman
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.options import Settings, option
from parallel_nn.storage.runs import Run

GOING_ON_RATE = 0.02
"""The share of the learning rate at which `partial_fit` goes on from a fit that had let the rate fall to nothing."""


@dataclass(frozen=True, kw_only=True)
class StartSettings(Settings):
    warm_start: bool = option(False, "`fit` starts from the last fit's weights, with new classes too.")


class Network(Estimator):
    """What the classifier and the regressor share."""

    seed: int
    learning_rate: float | None
    task: str
    warm_start: bool
    model_: Elman

    @spelling_keywords
    def fit(self, X: Any, y: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train. X is an array (patterns, ...), a list of sequences of any lengths, or a data frame.

        X_val and y_val are scored after each epoch, to stop early and keep the best weights.
        """
        return self._learn(partial(self._fit, X, y, X_val=X_val, y_val=y_val))

    @spelling_keywords
    def states(self, X: Any) -> Any:
        """The top layer's states (patterns, steps, directions x units); for sequences of different lengths, a list.

        Where the network reads frames, a step is a frame.
        """
        if self._has_step_classes():
            loaded = self._steps(X)
            return _as_laid_out(np.concatenate(self.model_.states(loaded.patterns)), X, loaded)
        patterns = self._patterns(X)
        states = self.model_.states(patterns)
        return np.array(states) if patterns.starts is None else states

    @spelling_keywords
    def to_torch(self) -> Any:
        """The network as a torch.nn.Module, which unpacks into a plain `rnn, linear`. Its scaling is in the weights."""
        from parallel_nn.estimators.pytorch import as_modules

        check_is_fitted(self)
        return as_modules(self.run_, getattr(self, "_columns", slice(None)))

    @spelling_keywords
    def export(self, path: str | PathLike[str], *, step: bool = False, lengths: bool = False) -> None:
        """Write the network as ONNX, as `parallel-nn export` does. An earlier file is replaced."""
        from parallel_nn.storage.exporting import write_onnx

        check_is_fitted(self)
        with owning_for_python(path):
            write_onnx(Path(path), self.run_, step=step, lengths=lengths)

    def _fit(
        self, X: Any, y: Any, placement: Placement, X_val: Any = None, y_val: Any = None, **changes: Any
    ) -> Fitted:
        changes["task"] = self._task(X, y)
        saved = self.run_ if self.warm_start and self.__sklearn_is_fitted__() else None
        changes = self._inherited(saved) | changes if saved else changes
        y, purpose = self._targets(y, changes["task"]), self._settings(**changes).purpose
        data = self._first_split(X, y, purpose, saved.encoding if saved else None, **changes)
        if (X_val is None) != (y_val is None) and (y is not None or y_val is not None):
            raise InputError("Give X_val and y_val together; for a forecast, X_val alone.")
        if X_val is not None:
            own = loaded_like(X_val, self._targets(y_val, purpose), data.encoding, self.layout, self._later())
            data = validated_on(data, own)
            self._tell(*own.notes)
        form, state = self._form(X, y, data), None
        settings = self._settings_for(form, **changes) if isinstance(self, Classifier) else self._settings(**changes)
        if saved:
            settings, state, notes = warm_start(saved, settings, data)
            self._tell(*notes)
        return self._train(settings, data, placement, state), form

    @abstractmethod
    def _task(self, X: Any, y: Any) -> str:
        """The task, once it is checked against the estimator and y."""

    @abstractmethod
    def _form(self, X: Any, y: Any, data: Split) -> Any:
        """What it takes to answer in the form of y."""

    def _targets(self, y: Any, task: str) -> Any:
        return y

    def _inherited(self, saved: Run) -> dict[str, Any]:
        """The settings of a warm start. What `load` filled in suited other data, and is left open again."""
        keywords, defaults = self._keywords(), vars(type(self))
        is_open = {name: defaults.get(name, False) is None for name in keywords}
        stale = [name for name, value in self._loaded.items() if is_open[name] and keywords[name] is value]
        given = {name: value for name, value in keywords.items() if value is not None and name not in stale}
        return dict.fromkeys(stale) | inherited(saved, given)

    def _tell(self, *notes: str) -> None:
        for note in notes:
            self._listen(Note(note))

    def _has_step_classes(self) -> bool:
        if "run_" not in vars(self):
            check_is_fitted(self)
        return self.run_.encoding.purpose == "classify-steps"

    def _steps(self, X: Any) -> Loaded:
        return loaded_like(X, None, self.run_.encoding, self.layout, self._later())

    def _one_epoch(self) -> dict[str, Any]:
        """The settings of a `partial_fit`. The seed moves on with the updates, so that each call shuffles anew."""
        if self._keywords()["members"]:
            raise InputError("Unlike `members` have schedules of their own, which `partial_fit` cannot keep. Call fit.")
        changes: dict[str, Any] = {"epochs": 1, "schedule": "constant", "warmup": 0}
        changes |= {"validation": 0.0, "split": None}
        if not self.__sklearn_is_fitted__():
            return changes
        self._require_unchanged(*ElmanSettings.NETWORK, "optimizer", "drift")
        left_open = {name for name, value in self._keywords().items() if value is None} - {"batch", "lanes"}
        last = self.run_.settings_as(ElmanSettings)
        kept = {name: value for name, value in asdict(last).items() if name in left_open}
        if last.learning_rate and self.learning_rate == self._rate_keyword:  # else the user has chosen a new rate
            kept["learning_rate"] = last.learning_rate * (1 if last.schedule == "constant" else GOING_ON_RATE)
        updates = next(values for name, values in self.run_.progress.items() if name.endswith("updates"))
        return kept | changes | {"seed": (self.seed + int(updates[0])) % 2**63}

    def _keep(self, fitted: Fitted) -> Self:
        self._rate_keyword = self.learning_rate
        return super()._keep(fitted)

    def _last_state(self) -> Arrays:
        """Training goes on from the weights that answer, which after early stopping are not the latest."""
        state, stale = self.run_.state(), ("current.", "scores")
        return {name: state[name] for name in state if not name.rpartition("/")[2].startswith(stale)}


class ElmanClassifier(Network, Classifier, model="elman"):
    """An Elman recurrent network that gives a class to each image, sequence or row of a table; or to each step.

    Each step gets one if y has a label for each, or with task="classify-steps", which also takes one long log: X of
    (steps, inputs) and y of (steps,). Answers then come laid out like y.
    """

    _per_class = "class_weights"

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        return chosen(ElmanSettings) + chosen(DataSettings, ["window", "stride", "split"]) + chosen(StartSettings), {}

    @spelling_keywords
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One epoch at a constant learning rate. The first call fixes the inputs' scaling, and needs all `classes`."""
        if self._task(X, y) == "classify-steps":
            raise InputError("partial_fit takes one label a pattern. For a class at each step, give warm_start=True.")
        return self._learn(partial(self._learn_more, X, y, classes, **self._one_epoch()))

    @spelling_keywords
    def predict(self, X: Any) -> Any:
        """Each pattern's label, or each step's."""
        if not self._has_step_classes():
            return super().predict(X)
        loaded = self._steps(X)
        numbers = self._answers_for(loaded.patterns, "prediction")["prediction"]
        return _as_laid_out(self._labels[numbers.ravel()], X, loaded)

    @spelling_keywords
    def predict_proba(self, X: Any) -> Any:
        """For each pattern or each step, the probabilities of `classes_` along the last axis."""
        if self._has_step_classes():
            loaded = self._steps(X)
            return self._step_probabilities(self._answers_for(loaded.patterns, "probabilities"), X, loaded)
        return self._answers(X, "probabilities")["probabilities"][:, self._columns]

    @spelling_keywords
    def advance(self, X: Any, state: Arrays | None = None) -> tuple[Any, Arrays]:
        """Read the next stretch of some sequences: the probabilities so far, and the state for the next call."""
        if self._has_step_classes():
            loaded = self._steps(X)
            answers, state = self.model_.advance(loaded.patterns, state)
            return self._step_probabilities(answers, X, loaded), state
        patterns = self._patterns(X)
        answers, state = self.model_.advance(patterns, state)
        return answers["probabilities"][:, self._columns], state

    @spelling_keywords
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the patterns, or of all steps, that get their label."""
        found = self.predict(X)
        if self._has_step_classes():
            found, y = _all_steps(found), _all_steps(y)
            sample_weight = None if sample_weight is None else _all_steps(sample_weight)
        return float(accuracy_score(y, found, sample_weight=sample_weight))

    def _step_probabilities(self, answers: Arrays, X: Any, loaded: Loaded) -> Any:
        return _as_laid_out(answers["probabilities"].reshape(-1, len(self._columns))[:, self._columns], X, loaded)

    def _task(self, X: Any, y: Any) -> str:
        if self.task not in ("classify", "classify-steps"):
            raise InputError("task must be 'classify' or 'classify-steps'. For real targets, use ElmanRegressor.")
        if y is None or not _holds_sequences(X) or not _holds_sequences(y, axes=1):
            return self.task
        steps = np.shape(_first(X))[self.layout == "channels-first"]
        return "classify-steps" if len(_first(y)) == steps and any(len(each) > 1 for each in _items(y)) else self.task

    def _targets(self, y: Any, task: str) -> Any:
        return y if y is None or task == "classify-steps" else label_column(y)

    def _form(self, X: Any, y: Any, data: Split) -> Array:
        """The user's own value for each class."""
        labels = _all_steps(y) if data.encoding.per_step else y
        numbers, found = numbered(labels, "y")
        return as_given(labels, numbers) if found == data.encoding.classes else np.array(data.encoding.classes)


class ElmanRegressor(RegressorMixin, Forecasting, Network, model="elman"):
    """An Elman recurrent network with real outputs, for each pattern or for each step.

    With task="forecast", `fit` takes a series, (steps,) or (steps, columns), a data frame or a list of series.
    `forecast` continues them.
    """

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        own = chosen(ElmanSettings, skip=["class_weights"]) + chosen(
            DataSettings, ["window", "stride", "split", *SERIES_KEYWORDS]
        )
        return own + chosen(StartSettings), {"task": "regress"}

    @available_if(lambda self: not forecasts(self))
    @spelling_keywords
    def partial_fit(self, X: Any, y: Any) -> Self:
        """One epoch at a constant learning rate. The first call fixes the scaling of the inputs and the targets."""
        return self._learn(partial(self._learn_more, X, y))

    @spelling_keywords
    def predict(self, X: Any) -> Any:
        """Targets shaped like y. For a forecast, each row of the series X after its first window, one step ahead."""
        if forecasts(self) and not self._holds_windows(X):
            return self._shaped(self._next_rows(X)[0])
        patterns = self._patterns(X)
        return self._shaped(self._answers_for(patterns, "prediction")["prediction"], patterns)

    @spelling_keywords
    def advance(self, X: Any, state: Arrays | None = None) -> tuple[Any, Arrays]:
        """Read the next stretch of some sequences: its predictions, and the state for the next call."""
        patterns = self._patterns(X)
        answers, state = self.model_.advance(patterns, state)
        return self._shaped(answers["prediction"], patterns), state

    @spelling_keywords
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², over all steps where each has a target. A forecast is scored against the series X itself."""
        if y is None and forecasts(self):
            found, y = self._next_rows(X)
            is_scored = ~np.isnan(y[:, 0])
            weights = None if sample_weight is None else np.asarray(sample_weight)[is_scored]
            return float(r2_score(y[is_scored], found[is_scored], sample_weight=weights))
        found = self.predict(X)
        if self.run_.encoding.per_step and not forecasts(self):
            found, y = (np.concatenate([np.reshape(part, (len(part), -1)) for part in each]) for each in (found, y))
        return float(r2_score(y, found, sample_weight=sample_weight))

    def _task(self, X: Any, y: Any) -> str:
        if self.task not in ("regress", "forecast"):
            raise InputError("task must be 'regress' or 'forecast'. For classes, use ElmanClassifier.")
        if self.task == "forecast" and y is not None:
            raise InputError("A forecast learns from the series X alone. Leave y out, or give task='regress'.")
        self._require_task()
        return self.task

    def _form(self, X: Any, y: Any, data: Split) -> bool:
        """Whether the targets have no axis for the outputs."""
        if forecasts(self):
            return not np.ndim(_first(X)) or (data.encoding.per_step and not isinstance(X, np.ndarray))
        return np.ndim(_first(X if y is None else y)) == data.encoding.per_step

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
        tags.target_tags.multi_output, tags.target_tags.required = True, not forecasts(self)
        return tags


def _items(values: Any) -> Any:
    return values if isinstance(values, list | tuple) else np.asarray(values)


def _first(values: Any) -> Any:
    return _items(values)[0]


def _holds_sequences(values: Any, axes: int = 2) -> bool:
    """Whether the first of the values has at least so many axes."""
    items = _items(values)
    return bool(getattr(items, "ndim", 1) and len(items)) and np.ndim(items[0]) >= axes


def _all_steps(values: Any) -> Array:
    """What is given for each step of each recording, one after another."""
    items = _items(values)
    is_ragged = _holds_sequences(items, axes=1) and getattr(items, "ndim", 1) == 1
    return np.concatenate([np.ravel(item) for item in items]) if is_ragged else np.ravel(items)


def _as_laid_out(answers: Array, X: Any, loaded: Loaded) -> Any:
    """A row of answers for each step, laid out like the steps of X: as its rows, or recording by recording."""
    patterns = loaded.patterns
    if loaded.table_order is not None:
        return answers[loaded.table_order]
    if patterns.starts is not None:
        return np.split(answers, patterns.lengths.cumsum()[:-1])
    is_log = len(X) == len(answers) and len(patterns) == 1 and not _holds_sequences(X)
    return answers if is_log else answers.reshape(len(patterns), -1, *answers.shape[1:])

"""What all estimators do: turn arrays into patterns, run the jobs that the command line runs, and hold the run."""

import logging
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import Field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_array, check_is_fitted

from parallel_nn.cluster import running
from parallel_nn.cluster.events import Note, Progress
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Split
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.in_memory import Layout, arrays_like, from_arrays
from parallel_nn.errors import InputError
from parallel_nn.estimators.keywords import CallSettings, chosen, give_keywords, in_python, spelling_keywords
from parallel_nn.estimators.read_only import ReadOnlyArrays
from parallel_nn.jobs import prediction
from parallel_nn.jobs.training import Interrupted, train, validation_share
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.data import DataSettings, LaterSettings
from parallel_nn.settings.model import ModelSettings, Task
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage import files
from parallel_nn.storage.runs import Run, write_run

LOG = logging.getLogger("parallel_nn")
DATA_KEYWORDS = ("size", "crop", "binarize", "ink", "colour", "missing")
Fitted = tuple[Run, Any]
"""A run, and what it takes to answer in the form that y had; None where that is not known."""
SAVE_PATIENCE_SECONDS = 3.0
"""Long enough for another thread's or worker's `save` to the same file to end. A training job is an error."""


def owning_for_python(path: str | PathLike[str]) -> AbstractContextManager[object]:
    return files.owning(Path(path), overwrite=True, tell=LOG.warning, patience=SAVE_PATIENCE_SECONDS)


class Estimator(BaseEstimator, ABC):
    """A subclass names its model, and gets that model's settings as keywords."""

    _model: ClassVar[str]
    _keyword_names: ClassVar[list[str]]
    _reviews: ClassVar[bool] = False
    _least_features: ClassVar[int] = 1
    n_ranks: int | None
    comm: Any
    layout: Layout
    verbose: bool
    levels: Any
    missing: Any
    run_: Run
    model_: Model
    _loaded: Mapping[str, Any] = {}
    """The keywords that `load` filled in from a run file, and that the user therefore did not choose."""

    if TYPE_CHECKING:

        def __init__(self, **keywords: Any) -> None: ...

    def __init_subclass__(cls, model: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        if model is not None:
            cls._model = model
            common = chosen(DataSettings, DATA_KEYWORDS) + chosen(LaterSettings, ["levels"])
            common += chosen(RunSettings, skip=["checkpoint_every"])
            own, defaults = cls._own_keywords()
            cls._keyword_names = [setting.name for setting in own + common]
            give_keywords(cls, own + common + chosen(CallSettings), **defaults)

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        """The model's keywords, and those defaults that differ from the command line's."""
        return chosen(settings_class(cls._model)), {}

    @spelling_keywords
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train from the start. X is an array (patterns, ...), a list of sequences of any lengths, or a data frame."""
        return self._learn(partial(self._fit, X, y))

    @spelling_keywords
    def save(self, path: str | PathLike[str]) -> None:
        """Write the run file that `parallel_nn.load` and the command line read. An earlier file is replaced."""
        check_is_fitted(self)
        if self.comm is None or self.comm.rank == 0:
            with owning_for_python(path):
                write_run(Path(path), self.run_)

    @property
    def weights_(self) -> Mapping[str, Array]:
        """The learned arrays, as the run file holds them. They are read-only."""
        return ReadOnlyArrays(self.run_.weights)

    @property
    def history_(self) -> dict[str, list[float]]:
        """Each figure's value in every epoch of the last `fit` or `partial_fit`."""
        epochs = self.run_.log.history
        return {name: [epoch.get(name, np.nan) for epoch in epochs] for epoch in epochs for name in epoch}

    @property
    def figures_(self) -> dict[str, Any]:
        """What `parallel-nn train --json` prints, such as "train_seconds" and "weights_sha256"."""
        return self.run_.figures | {"weights_sha256": self.run_.weights_sha256}

    # Training

    def _learn(self, job: Callable[[Placement], Fitted]) -> Self:
        """In a user's MPI job the master alone checks the input, so that every rank gets the same result or error."""
        placement = Placement(self.n_ranks, self.comm)
        if self.comm is not None:
            return self._keep(running.run(lambda team: job(Placement(team=team)), placement))
        self._keep(job(placement))
        if self.__dict__.pop("_interrupted", False):
            raise KeyboardInterrupt
        return self

    @abstractmethod
    def _fit(self, X: Any, y: Any, placement: Placement) -> Fitted: ...

    def _keywords(self) -> dict[str, Any]:
        """With those that a subclass leaves to its class attributes."""
        return {name: getattr(self, name) for name in self._keyword_names}

    def _settings(self, **changes: Any) -> ModelSettings[None]:
        return settings_class(self._model).pick({**self._keywords(), **changes})

    def _first_split(self, X: Any, y: Any, purpose: Task, like: Encoding | None = None, **changes: Any) -> Split:
        if getattr(X, "ndim", 0) == 2 and X.shape[1] < self._least_features:  # scikit-learn looks for its own words
            check_array(X, ensure_min_features=self._least_features, estimator=self)
        reading, settings = DataSettings.pick(self._keywords() | changes), self._settings(**changes)
        data = from_arrays(X, y, purpose, self.layout, reading, settings.seed, validation_share(settings), like)
        for note in data.notes:
            self._listen(Note(note))
        return data

    def _train(
        self, settings: ModelSettings[None], data: Split, placement: Placement, start_from: Arrays | None = None
    ) -> Run:
        """After Ctrl-C, the run as far as it came. `_learn` raises the interrupt once the estimator holds that."""
        try:
            return train(
                self._model,
                settings,
                data,
                running=RunSettings.pick(self._keywords()),
                placement=placement,
                listener=self._listen,
                start_from=start_from,
                review=self._reviews,
                interruptible=self.comm is None,
            )
        except Interrupted as interruption:
            self._interrupted = True
            return interruption.run

    def _sequel(self, patterns: Patterns, y: Array) -> Split:
        """Later training patterns, in the first ones' encoding."""
        return Split(replace(patterns, y=y, per_step=self.run_.encoding.per_step), None, self.run_.encoding)

    def _require_unchanged(self, *names: str) -> None:
        """Training cannot go on from a state whose arrays these settings would shape or read otherwise."""
        now = self._settings()
        for name in names:
            if getattr(now, name, None) not in (None, getattr(self.run_.settings, name, None)):
                raise InputError(f"{name} has changed since the last fit, so it cannot be added to. Call fit.")

    def _last_state(self) -> Arrays:
        return self.run_.state()

    def _listen(self, event: Note | Progress) -> None:
        if isinstance(event, Note):
            LOG.warning("%s", in_python(event.text))
        elif self.verbose:
            for epoch, figures in enumerate(event.ended, event.epoch - len(event.ended) + 1):
                text = "  ".join(f"{name} {value:.4g}" for name, value in figures.items())
                print(f"epoch {epoch}/{event.epochs}  {text}", file=sys.stderr)

    def _keep(self, fitted: Fitted) -> Self:
        self.run_ = run = fitted[0]
        self.model_, columns = prediction.loaded(run), run.encoding.columns
        self.n_features_in_ = len(columns) if columns else run.encoding.shape[-1]
        self.__dict__.pop("feature_names_in_", None)
        if columns and run.encoding.header:
            self.feature_names_in_ = np.array([column.name for column in columns], object)
        return self

    # Use

    def _patterns(self, X: Any, every_step: bool = True) -> Patterns:
        """`every_step` adds a last window where the others leave steps without an answer."""
        if "run_" not in vars(self):
            check_is_fitted(self)
        encoding = self.run_.encoding
        if encoding.kind == "table" and not encoding.columns:
            X = X if hasattr(X, "shape") else np.asarray(X)
            self._check_features(X.shape)
        return arrays_like(X, encoding, self.layout, self.model_.any_length, later=self._later(), every_step=every_step)

    def _later(self) -> LaterSettings | None:
        is_plain = self.levels is None and self.missing is None
        return None if is_plain else LaterSettings(levels=self.levels, missing=self.missing)

    def _check_features(self, shape: tuple[int, ...]) -> None:
        """In scikit-learn's own words, which its tools look for."""
        if len(shape) == 1:
            raise InputError("X has one axis. Reshape your data to (patterns, features); for one pattern, pass [x].")
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {shape[1]} features, but {expected}.")

    def _answers(self, X: Any, *wanted: str) -> Arrays:
        return self._answers_for(self._patterns(X), *wanted)

    def _answers_for(self, patterns: Patterns, *wanted: str) -> Arrays:
        return prediction.predict(self.model_, patterns, self._helpers(patterns), wanted=wanted)

    def _helpers(self, patterns: Patterns) -> Placement | None:
        """Prediction takes threads, and never involves the others of a user's job."""
        return None if len(patterns) <= self.model_.chunk or self.n_ranks == 1 or self.comm is not None else Placement()

    # scikit-learn's protocol

    def __sklearn_is_fitted__(self) -> bool:
        return "run_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __sklearn_clone__(self) -> Self:
        """A communicator cannot be copied, so clones share it."""
        keywords = self.get_params(deep=False)
        return type(self)(**{name: v if name == "comm" else clone(v, safe=False) for name, v in keywords.items()})

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "comm": None}
        state.pop("model_", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "run_" in state:
            self.model_ = prediction.loaded(self.run_)

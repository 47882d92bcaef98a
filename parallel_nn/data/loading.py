"""Data for training, testing and prediction, from anything that `sources` can read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from parallel_nn.data import fitting, splits
from parallel_nn.data.dataset import Dataset, Loaded, Need, Request, Split
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.sequences import series
from parallel_nn.data.sources import read
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import Task

__all__ = ["Loaded", "Split", "load_folds", "load_history", "load_like", "load_training", "split"]


def load_training(source: str, settings: DataSettings, purpose: Task, seed: int, test: str | None = None) -> Split:
    """Training patterns, the encoding fitted on them, and the test patterns that the settings or `test` ask for.

    The notes on the test data are among the split's own.
    """
    if test is not None and (settings.holdout or settings.train_per_class):
        other = "--holdout" if settings.holdout else "--train-per-class"
        raise InputError(f"--test and {other} each choose the test patterns. Give one of them.")
    request = Request.training(settings, purpose)
    data = split(read(source, request), purpose, seed)
    if test is None:
        return data
    later = read(test, Request.later(data.encoding, request.targets))
    if purpose == "forecast":
        loaded = series.apply(later, data.encoding, "required", sequel=True)
    else:
        loaded = fitting.apply(later, data.encoding)
    return Split(data.train, replace(loaded, notes=()), data.encoding, tuple(dict.fromkeys(data.notes + loaded.notes)))


def split(data: Dataset, purpose: Task, seed: int) -> Split:
    """Split and encode a dataset as its settings say."""
    if purpose == "forecast":
        return series.fit(data)
    if data.settings.stride and not data.settings.window:
        raise InputError("--stride is the distance between windows. Give --window with it.")
    return fitting.fit(data, purpose, _held(data, purpose, seed))


def load_like(source: str, encoding: Encoding, targets: Need, any_length: bool | None = None) -> Loaded:
    """Later data, read as the training data was.

    `any_length` says whether the model takes any number of steps; left out, sequences may have any and images not.
    """
    data = read(source, Request.later(encoding, targets))
    if encoding.purpose == "forecast":
        return series.apply(data, encoding, targets)
    return fitting.apply(data, encoding, any_length)


def load_folds(source: str, settings: DataSettings, purpose: Task, seed: int, folds: int) -> Iterator[Split]:
    """Splits in which every pattern is tested once: stratified, with groups whole, and each fitted anew."""
    if purpose == "forecast":
        raise InputError("Folds would shuffle a series across time. Give --holdout to test on its end.")
    data = fitting.in_hand(read(source, Request.training(settings, purpose)))
    numbers = splits.fold_numbers(fitting.strata(data, purpose), data.groups, folds, seed)
    return (fitting.fit(data, purpose, numbers == fold) for fold in range(folds))


def load_history(source: str, encoding: Encoding) -> Array:
    """The last window (steps, columns) of a series, from which a forecast starts."""
    return series.last_window(read(source, Request.later(encoding, "ignored")), encoding)


def _held(data: Dataset, purpose: Task, seed: int) -> Array | None:
    settings = data.settings
    if settings.holdout is not None:
        return splits.held_out(fitting.strata(data, purpose), data.groups, settings.holdout, seed)
    if settings.train_per_class is None:
        return None
    if data.targets is None or purpose == "regress":
        raise InputError(f"--train-per-class needs classes, and {data.name} gives none. Use --holdout.")
    held = splits.after_first(fitting.strata(data, purpose), settings.train_per_class)
    if data.groups is not None and np.intersect1d(data.groups[held], data.groups[~held]).size:
        raise InputError("--train-per-class would put one group on both sides of the split. Use --holdout.")
    if not held.any():
        data.notes.append(f"No class has more than {settings.train_per_class} patterns, so none is left to test on.")
    return held if held.any() else None

"""Data for training, testing and prediction, from anything that `sources` can read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from parallel_nn.data import fitting, splits
from parallel_nn.data.dataset import Dataset, Loaded, Need, Request, Split
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.sequences import series
from parallel_nn.data.sources import read
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array
from parallel_nn.settings.data import DataSettings, LaterSettings
from parallel_nn.settings.model import Task

__all__ = ["Loaded", "Split", "load_folds", "load_history", "load_like", "load_training", "split"]


def load_training(
    source: str, settings: DataSettings, purpose: Task, seed: int, test: str | None = None, validation: float = 0.0
) -> Split:
    """Training patterns, the encoding fitted on them, and the test patterns that the settings or `test` ask for.

    The fraction `validation` of the training patterns is set aside at their end. The notes on the test data are among
    the split's own.
    """
    if test is not None and (settings.holdout or settings.train_per_class):
        other = "--holdout" if settings.holdout else "--train-per-class"
        raise InputError(f"--test and {other} each choose the test patterns. Give one of them.")
    request = Request.training(settings, purpose)
    data = split(read(source, request), purpose, seed, validation)
    if test is None:
        return data
    later = read(test, Request.like_training(data.encoding, request.targets))
    if purpose == "forecast":
        loaded = series.apply(later, data.encoding, "required", sequel=True)
    else:
        loaded = fitting.apply(later, data.encoding)
    notes = tuple(dict.fromkeys(data.notes + loaded.notes))
    return replace(data, test=replace(loaded, notes=()), notes=notes, files=data.files + loaded.files)


def split(data: Dataset, purpose: Task, seed: int, validation: float = 0.0) -> Split:
    """Split and encode a dataset as its settings say."""
    settings = data.settings
    if settings.split and not (settings.holdout or validation):
        raise InputError(
            f"{setting('split')} says how {setting('holdout')} and {setting('validation')} choose their patterns. "
            "Give one of them with it."
        )
    if purpose == "forecast":
        return series.fit(data, validation)
    _require_divisible(data, purpose, bool(settings.holdout or settings.train_per_class or validation))
    return fitting.fit(splits.divide(data, purpose, seed, validation), purpose)


def load_like(
    source: str, encoding: Encoding, targets: Need, any_length: bool | None = None, later: LaterSettings | None = None
) -> Loaded:
    """Later data, read as the training data was.

    `any_length` says whether the model takes any number of steps; left out, sequences may have any and images not.
    """
    data = read(source, Request.like_training(encoding, targets, later))
    if encoding.purpose == "forecast":
        return series.apply(data, encoding, targets)
    return fitting.apply(data, encoding, any_length, later, every_step=targets == "ignored")


def load_folds(
    source: str, settings: DataSettings, purpose: Task, seed: int, folds: int, validation: float = 0.0
) -> Iterator[Split]:
    """Splits in which every pattern is tested once: stratified, with groups whole, and each fitted anew."""
    if purpose == "forecast":
        raise InputError("Folds would shuffle a series across time. Give --holdout to test on its end.")
    data = fitting.in_hand(read(source, Request.training(settings, purpose)))
    _require_divisible(data, purpose, True)
    return (fitting.fit(division, purpose) for division in splits.folds_of(data, purpose, seed, folds, validation))


class History(NamedTuple):
    window: Array
    """The last steps (steps, columns) of a series, from which a forecast starts."""
    notes: tuple[str, ...]
    files: tuple[Path, ...]


def load_history(source: str, encoding: Encoding, later: LaterSettings | None = None) -> History:
    data = read(source, Request.like_training(encoding, "ignored", later))
    return History(series.last_window(data, encoding), tuple(data.notes), data.files)


def _require_divisible(data: Dataset, purpose: Task, by_class: bool) -> None:
    if data.settings.stride and not data.settings.window:
        raise InputError("--stride is the distance between windows. Give --window with it.")
    if by_class:
        fitting.require_classes(data, purpose)

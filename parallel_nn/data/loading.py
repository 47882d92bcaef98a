"""Data for training, testing and prediction, from anything that `sources` can read."""

from collections.abc import Iterator
from dataclasses import replace

from parallel_nn.data import fitting, splits
from parallel_nn.data.dataset import Dataset, Loaded, Need, Request, Split
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.forecasts import fitting as forecasts
from parallel_nn.data.forecasts.series import Series, later_series
from parallel_nn.data.sequences import step_classes
from parallel_nn.data.sources import read
from parallel_nn.data.validation import validated_on
from parallel_nn.errors import InputError, setting
from parallel_nn.settings.data import DataSettings, LaterSettings
from parallel_nn.settings.model import Task

__all__ = ["Loaded", "Split", "load_folds", "load_like", "load_series", "load_training", "split"]


def load_training(
    source: str,
    settings: DataSettings,
    purpose: Task,
    seed: int,
    test: str | None = None,
    validation: float = 0.0,
    validate_on: str | None = None,
    like: Encoding | None = None,
) -> Split:
    """Training patterns, the encoding fitted on them, and the test patterns that the settings or `test` ask for.

    The fraction `validation` of the training patterns is set aside at their end, or those of `validate_on` are put
    there. The notes on the test data are among the split's own. `like` is the encoding of a network to start from.
    """
    if test is not None and (settings.holdout or settings.train_per_class):
        other = "--holdout" if settings.holdout else "--train-per-class"
        raise InputError(f"--test and {other} each choose the test patterns. Give one of them.")
    data = split(read(source, Request.training(settings, purpose)), purpose, seed, validation, like)
    if validate_on is not None:
        data = validated_on(data, _to_score(validate_on, data.encoding, sequel=True))
    if test is None:
        return data
    loaded = _to_score(test, data.encoding, sequel=validate_on is None)
    notes = tuple(dict.fromkeys(data.notes + loaded.notes))
    return replace(data, test=replace(loaded, notes=()), notes=notes, files=data.files + loaded.files)


def _to_score(source: str, encoding: Encoding, sequel: bool) -> Loaded:
    """`sequel`: a series without times follows the training one."""
    later = read(source, Request.like_training(encoding, Request.training(encoding.settings, encoding.purpose).targets))
    if encoding.purpose == "forecast":
        return forecasts.apply(later, encoding, "required", sequel=sequel)
    return fitting.apply(later, encoding)


def split(data: Dataset, purpose: Task, seed: int, validation: float = 0.0, like: Encoding | None = None) -> Split:
    """Split and encode a dataset as its settings say."""
    data = step_classes.with_windows(data) if purpose == "classify-steps" else data
    settings = data.settings
    if settings.split and not (settings.holdout or validation):
        raise InputError(
            f"{setting('split')} says how {setting('holdout')} and {setting('validation')} choose their patterns. "
            "Give one of them with it."
        )
    if purpose == "forecast":
        return forecasts.fit(data, validation, like)
    _require_divisible(data, purpose, bool(settings.holdout or settings.train_per_class or validation))
    return fitting.fit(splits.divide(data, purpose, seed, validation), purpose, like)


def load_like(
    source: str, encoding: Encoding, targets: Need, any_length: bool | None = None, later: LaterSettings | None = None
) -> Loaded:
    """Later data, read as the training data was.

    `any_length` says whether the model takes any number of steps; left out, sequences may have any and images not.
    """
    data = read(source, Request.like_training(encoding, targets, later))
    if encoding.purpose == "forecast":
        return forecasts.apply(data, encoding, targets)
    return fitting.apply(data, encoding, any_length, later, every_step=targets == "ignored")


def load_folds(
    source: str, settings: DataSettings, purpose: Task, seed: int, folds: int, validation: float = 0.0
) -> Iterator[Split]:
    """Splits in which every pattern is tested once: stratified, with groups whole, and each fitted anew."""
    if purpose == "forecast":
        raise InputError(f"Folds would shuffle a series across time. Give {setting('holdout')} to test on its end.")
    data = fitting.in_hand(read(source, Request.training(settings, purpose)))
    data = step_classes.with_windows(data) if purpose == "classify-steps" else data
    _require_divisible(data, purpose, True)
    return (fitting.fit(division, purpose) for division in splits.folds_of(data, purpose, seed, folds, validation))


def load_series(source: str, encoding: Encoding, later: LaterSettings | None = None, sequel: bool = False) -> Series:
    """Series to go on from, read as the training ones were."""
    return later_series(read(source, Request.like_training(encoding, "ignored", later)), encoding, sequel)


def _require_divisible(data: Dataset, purpose: Task, by_class: bool) -> None:
    if data.settings.stride and not data.settings.window:
        raise InputError(f"--stride is the distance between windows. Give {setting('window')} with it.")
    if by_class:
        fitting.require_classes(data, purpose)

"""The splits of the training data on which trials are scored. No test pattern is in any of them."""

from dataclasses import replace

from parallel_nn.data.dataset import Loaded, Picked, Split
from parallel_nn.data.loading import load_folds, load_training
from parallel_nn.errors import InputError
from parallel_nn.jobs.training import validation_share
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import ModelSettings

USUAL_FOLDS = 3
MANY_PATTERNS, VALIDATION_SHARE = 5_000, 0.2
"""Of so many patterns, this share is a validation set that is large enough by itself."""


def folds_for(
    source: str, reading: DataSettings, settings: ModelSettings, data: Split, count: int | None
) -> list[Split]:
    """`count` folds of the training side of `data`; or, left open, what suits it. Their `test` scores a trial."""
    purpose, seed = settings.purpose, settings.seed
    if data.train.y is None:
        raise InputError(f"A sweep scores its trials by the patterns' labels, and {source} has none.")
    if not count and data.validation:
        return [_scored_on_validation(data)]
    if not count and (purpose == "forecast" or len(data.train) >= MANY_PATTERNS):
        fold = _scored_on_validation(load_training(source, reading, purpose, seed, validation=VALIDATION_SHARE))
        return [replace(fold, train=fold.train.select(slice(-fold.validation)), validation=0)]
    return list(load_folds(source, reading, purpose, seed, count or USUAL_FOLDS, validation_share(settings)))


def _scored_on_validation(data: Split) -> Split:
    aside = data.train.select(slice(-data.validation, None))
    return replace(data, test=data.validating or Loaded(aside, Picked(None, range(len(aside))), data.encoding.classes))

"""One training of a trial, and its score: the task that a sweep farms out."""

import math
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Loaded, Split
from parallel_nn.errors import InputError
from parallel_nn.jobs import prediction
from parallel_nn.jobs.assessing import assess
from parallel_nn.jobs.sweeping.space import Changes
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.scores import TargetErrors
from parallel_nn.storage.sweeps import Fit, Losses

ANSWERS = ("prediction", "probabilities")


class Scored(NamedTuple):
    losses: Losses
    answers: Arrays
    reason: str | None = None
    """Why the training was refused, or how it failed."""


@dataclass(frozen=True)
class Fitter:
    """All that a worker needs for any fit."""

    model: str
    settings: ModelSettings[Any]
    trials: list[Changes]
    folds: list[Split]
    running: RunSettings
    keeps_answers: bool

    def settings_of(self, trial: int, **more: Any) -> ModelSettings[Any]:
        return self.settings.pick(asdict(self.settings) | self.trials[trial] | more)

    def __call__(self, fit: Fit, team: Team) -> Scored:
        fold = self.folds[fit.fold]
        data = replace(fold, test=None)
        try:
            settings = self.settings_of(fit.trial, seed=(self.settings.seed + fit.seed) % 2**63)
            if fit.part > 1:
                epochs = math.ceil(untrained(self.model, settings, data).plan.epochs / fit.part)
                settings = settings.pick(asdict(settings) | {"epochs": epochs})
            run = train(self.model, settings, data, running=self.running, placement=Placement(team=team), review=False)
            answers = prediction.predict(prediction.loaded(run), held_out(fold).patterns, wanted=ANSWERS)
        except InputError as error:
            if team.engaged and team.size > 1:
                raise
            return Scored(Losses(), {}, str(error))
        return Scored(losses_of(answers, fold), answers if self.keeps_answers else {})


def held_out(fold: Split) -> Loaded:
    """The patterns that score a training on this fold."""
    assert fold.test
    return fold.test


def losses_of(answers: Arrays, fold: Split) -> Losses:
    if fold.encoding.purpose == "forecast":  # neighbouring errors are alike, so their spread gives no interval
        errors = assess(held_out(fold), answers["prediction"], fold.encoding)
        assert isinstance(errors, TargetErrors)
        return Losses(errors.patterns, errors.patterns * errors.rmse**2, math.nan)
    truth = held_out(fold).patterns.targets
    if truth.dtype.kind == "f":
        each = ((answers["prediction"].reshape(truth.shape) - truth) ** 2).reshape(len(truth), -1).mean(axis=1)
        return Losses(len(each), float(each.sum()), float((each**2).sum()))
    truth, brier = truth.ravel(), 0.0
    wrong = float((answers["prediction"].ravel() != truth).sum())
    if "probabilities" in answers:
        probabilities = answers["probabilities"].reshape(len(truth), -1).astype(np.float64)
        brier = float(((probabilities - (truth[:, None] == np.arange(probabilities.shape[1]))) ** 2).sum())
    return Losses(len(truth), wrong, wrong, brier)


def summed(losses: Iterable[Losses]) -> Losses:
    return Losses(*map(sum, zip(*map(astuple, losses), strict=True)))


def badness(losses: Losses) -> tuple[float, float]:
    """What orders trials, best first. Few patterns leave many at the same accuracy, and the surer one then wins."""
    return losses.total / losses.count, losses.brier / losses.count

"""An ensemble of a sweep's best networks. It is scored from their stored answers, so trying it trains nothing."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from parallel_nn.jobs.sweeping.fits import Fitter, losses_of, summed
from parallel_nn.jobs.sweeping.halving import LEAST_PATTERNS, Round
from parallel_nn.models.elman.ensemble import averaged
from parallel_nn.models.model import Model
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.model import ModelSettings
from parallel_nn.storage.sweeps import Losses, SweepFolder


def compatible(ranked: Sequence[int], models: Mapping[int, Model]) -> list[int]:
    """Of some trials, best first, the single networks that can learn from the same batches as the best."""

    def common(trial: int) -> list[Any]:
        settings = asdict(models[trial].settings)
        return [settings[name] for name in (*ElmanSettings.COMMON, "ensemble") if name != "lanes"]

    is_single = asdict(models[ranked[0]].settings)["ensemble"] == 1
    return [trial for trial in ranked if common(trial) == common(ranked[0])] if is_single else [ranked[0]]


def best_ensemble(ranked: Sequence[int], last: Round, fitter: Fitter, folder: SweepFolder) -> tuple[list[int], Losses]:
    """The most of these trials, from the best down, whose mean answer scores at least as well as the best alone.

    A tie goes to the larger ensemble, since the best trial's score is flattered by its having been picked. Among few
    patterns that is worth about a standard error, so there a tie is anything within one.
    """
    by_size: list[list[Losses]] = [[] for _ in ranked]
    for fit in last.fits(ranked[:1]):
        answers = [folder.answers(fit._replace(trial=trial)) for trial in ranked]
        for size, losses in enumerate(by_size, 1):
            losses.append(losses_of(averaged(answers[:size]), fitter.folds[fit.fold]))
    totals = [summed(losses) for losses in by_size]
    allowed, seeds = totals[0].total, len(last.repeats) // len(fitter.folds)
    if fitter.folds[0].encoding.classes and totals[0].count < seeds * LEAST_PATTERNS:
        allowed += seeds * math.sqrt(allowed / seeds + 1)  # of a count of mistakes, which may be none
    size = max(size for size, losses in enumerate(totals, 1) if losses.total <= allowed)
    return list(ranked[:size]), totals[size - 1]


def settings_for(members: Sequence[int], fitter: Fitter) -> ModelSettings[Any]:
    """The settings that train these trials as one model."""
    first, *others = (asdict(fitter.settings_of(trial)) for trial in members)
    free = [name for name in first if name not in ElmanSettings.COMMON]
    changes = [{name: other[name] for name in free if other[name] != first[name]} for other in others]
    return fitter.settings_of(members[0], **({"members": json.dumps(changes)} if changes else {}))

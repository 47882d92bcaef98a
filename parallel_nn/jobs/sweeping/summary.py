"""What a sweep's reader wants to know: each trial's standing, which settings mattered, and how well the farm worked."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from parallel_nn.jobs import intervals
from parallel_nn.jobs.sweeping.fits import badness, summed
from parallel_nn.jobs.sweeping.search import Searched, score
from parallel_nn.jobs.sweeping.space import Changes
from parallel_nn.storage.sweeps import Losses, Outcome

MOST_LEVELS, BANDS = 6, 3
"""A setting with more numbers than the first is shown in this many bands."""


@dataclass(frozen=True)
class Standing:
    """One trial, after the last round that it took part in."""

    trial: int
    """From 1."""
    changes: Changes
    status: str
    score: float | None
    interval: list[float] | None
    trainings: int
    seconds: float
    reason: str | None


class Level(NamedTuple):
    value: str
    trials: int
    mean_score: float


class Effect(NamedTuple):
    """How the first round's scores differ with one setting."""

    name: str
    spread: float
    levels: list[Level]


class Pace(NamedTuple):
    """The farm's work, over all the launches that did any of it."""

    trainings: int
    workers: list[int]
    summed_seconds: float
    seconds: float
    """From the start of the first training to the end of the last."""
    speedup: float
    efficiency: float


def interval(losses: Losses, seeds: int, classifies: bool) -> list[float] | None:
    """Further seeds meet the same patterns again, so they do not narrow it."""
    count = losses.count // seeds
    if classifies:
        return intervals.wilson(count * score(losses, classifies), count)
    if math.isnan(losses.squares):
        return None
    return intervals.of_root_mean(losses.total / losses.count, losses.squares / losses.count, count)


def standings(searched: Searched, classifies: bool) -> list[Standing]:
    """Those that came furthest first, and among them the best; those that failed last."""
    rows, seconds = [], defaultdict[int, list[float]](list)
    for fit, outcome in searched.outcomes.items():
        seconds[fit.trial].append(outcome.seconds)
    for trial, changes in enumerate(searched.trials):
        reached = [each for each in searched.rounds if set(each.fits([trial])) <= searched.outcomes.keys()]
        outcomes = [searched.outcomes[fit] for fit in reached[-1].fits([trial])]
        spent = len(seconds[trial]), sum(seconds[trial])
        if reason := next((outcome.reason for outcome in outcomes if outcome.reason), None):
            rows.append(((0, (0.0, 0.0)), Standing(trial + 1, changes, "failed", None, None, *spent, reason)))
            continue
        losses, seeds = summed(outcome.losses for outcome in outcomes), reached[-1].repeats[-1][1] + 1
        status = "finished" if trial in searched.ranked else f"stopped after round {len(reached)}"
        if trial in searched.members:
            status = "best" if trial == searched.members[0] else "in the ensemble"
        scores = score(losses, classifies), interval(losses, seeds, classifies)
        rows.append(((-len(reached), badness(losses)), Standing(trial + 1, changes, status, *scores, *spent, None)))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


def effects(searched: Searched, classifies: bool) -> list[Effect]:
    """The varied settings, by how far their values' mean scores lie apart in the first round, which has all trials."""
    scores = {}
    for trial in range(len(searched.trials)):
        outcomes = [searched.outcomes[fit] for fit in searched.rounds[0].fits([trial])]
        if not any(outcome.reason for outcome in outcomes):
            scores[trial] = score(summed(outcome.losses for outcome in outcomes), classifies)
    found = []
    for name in varied_names(searched):
        groups = _grouped({trial: searched.trials[trial].get(name) for trial in scores})
        levels = [
            Level(value, len(own), statistics.mean(map(scores.__getitem__, own))) for value, own in groups.items()
        ]
        if len(means := [level.mean_score for level in levels]) > 1:
            found.append(Effect(name, max(means) - min(means), levels))
    return sorted(found, key=lambda effect: -effect.spread)


def varied_names(searched: Searched) -> list[str]:
    return list(dict.fromkeys(name for changes in searched.trials for name in changes))


def spelt_value(value: Any) -> str:
    """As `--vary` takes it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "default" if value is None else ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _grouped(values: dict[int, Any]) -> dict[str, list[int]]:
    """The trials that have each value, or each band of numbers."""
    given = sorted({value for value in values.values() if value is not None})
    labels = {value: spelt_value(value) for value in (None, *given)}
    if len(given) > MOST_LEVELS and not isinstance(given[0], str):
        for number in range(BANDS):
            band = given[number * len(given) // BANDS : (number + 1) * len(given) // BANDS]
            labels |= dict.fromkeys(band, f"{spelt_value(band[0])} to {spelt_value(band[-1])}")
    groups: dict[str, list[int]] = {label: [] for label in labels.values()}
    for trial, value in values.items():
        groups[labels[value]].append(trial)
    return {label: trials for label, trials in groups.items() if trials}


def pace(outcomes: list[Outcome]) -> Pace:
    jobs = defaultdict[str, list[Outcome]](list)
    for outcome in outcomes:
        jobs[outcome.job].append(outcome)
    spans = [(max(outcome.ended for outcome in own), own[0].workers) for own in jobs.values()]
    busy, wall = sum(outcome.seconds for outcome in outcomes), sum(seconds for seconds, _ in spans)
    offered = sum(seconds * workers for seconds, workers in spans)
    return Pace(len(outcomes), sorted({workers for _, workers in spans}), busy, wall, busy / wall, busy / offered)

"""Every model that suits the data, trained and tested on the same splits."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, Progress
from parallel_nn.cluster.farm.dealing import Farm, farming
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Split
from parallel_nn.errors import InputError, flag
from parallel_nn.jobs import farming as farms
from parallel_nn.jobs import prediction
from parallel_nn.jobs.intervals import wilson
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.classical.features import sample
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.comparing import CONTENDERS, CompareSettings
from parallel_nn.settings.model import ModelSettings

GRID = 200
MOST_DRAWN = 600
MOST_POLYNOMIAL_INPUTS = 64
LEAST_MEMORY_INPUTS = 16
"""A memory compares shapes, and a few unrelated columns have none."""


@dataclass
class Plane:
    """For data of two features: what each model of the first split answers on a grid, and some test patterns."""

    features: tuple[str, ...]
    classes: tuple[Any, ...]
    extent: tuple[float, float, float, float]
    """Left, right, bottom and top."""
    x: Array
    y: Array
    regions: Arrays = field(default_factory=dict)
    """Class numbers (GRID, GRID), from the bottom row up."""

    def grid(self) -> Patterns:
        across, up = (np.linspace(self.extent[at], self.extent[at + 1], 2 * GRID + 1)[1::2] for at in (0, 2))
        return Patterns(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))


@dataclass(frozen=True)
class Trial:
    """One model on one split."""

    right: list[Array]
    """For each noise level, which test patterns it got right."""
    train_seconds: float
    predict_seconds: float
    ranks: int
    regions: Array | None
    """As in `Plane`, for the first split."""
    notes: list[str]


@dataclass(frozen=True)
class Standing:
    """One model over all splits."""

    name: str
    model: str
    options: str
    """As `train` would be given them."""
    accuracy: float
    interval: list[float]
    p_against_best: float
    fold_accuracies: list[float]
    train_seconds: float
    predict_seconds: float
    ranks: int
    noise_accuracies: list[float]


@dataclass(frozen=True)
class Ranking:
    """The fields are the keys that --json prints."""

    best: str
    train_patterns: int
    test_patterns: int
    classes: int
    folds: int | None
    seed: int
    noise: list[float]
    models: list[Standing]
    """The best first."""
    skipped: dict[str, str]
    """Why each of the others was left out."""


@dataclass(frozen=True)
class Comparison:
    ranking: Ranking
    plane: Plane | None

    @property
    def figures(self) -> dict[str, Any]:
        """What --json prints."""
        return asdict(self.ranking)


def compare(
    splits: Iterable[Split],
    settings: CompareSettings,
    placement: Placement | None = None,
    listener: Listener | None = None,
) -> Comparison:
    """Each model on each split is a task of the farm."""
    contest = _Contest(list(splits), settings)
    first, skipped, models = contest.splits[0], {}, {}
    for name in settings.models or CONTENDERS:
        try:
            if not settings.models:
                _require_suited(name, first)
            models[name] = untrained(CONTENDERS[name][0], contest.settings_of(name), first)
        except InputError as error:
            skipped[name] = str(error)
    seconds = {name: farms.expected_seconds(model) for name, model in models.items()}
    placement = (placement or Placement()).settled(
        partial(farms.helpful_ranks, [*seconds.values()] * len(contest.splits))
    )
    found = running.run(partial(_on_farm, contest, seconds), placement, listener) if models else {}
    done: dict[str, list[Trial]] = {}
    for name in models:
        results = [found[name, fold] for fold in range(len(contest.splits))]
        if reasons := [result for result in results if isinstance(result, str)]:
            skipped[name] = reasons[0]
        else:
            done[name] = [result for result in results if isinstance(result, Trial)]
    if not done:
        raise InputError(f"No model could be trained. {next(iter(skipped.values()))}")
    if plane := _plane(first):
        plane.regions = {name: own[0].regions for name, own in done.items() if own[0].regions is not None}
    return Comparison(_ranking(done, skipped, first, settings), plane)


Entry = tuple[str, int]
"""A contender's name, and the number of a split."""


@dataclass(frozen=True)
class _Contest:
    """A worker's side of a comparison."""

    splits: list[Split]
    settings: CompareSettings

    def settings_of(self, name: str) -> ModelSettings[Any]:
        return settings_class(CONTENDERS[name][0]).pick({"seed": self.settings.seed, **options_of(name, self.settings)})

    def __call__(self, entry: Entry, team: Team) -> Trial | str:
        """The trial, or the reason why the model refuses the data."""
        try:
            return self._trial(*entry, team)
        except InputError as error:
            if team.engaged and team.size > 1:
                raise
            return str(error)

    def _trial(self, name: str, fold: int, team: Team) -> Trial:
        data, placement, events = self.splits[fold], Placement(team=team), list[Note | Progress]()
        assert data.test is not None
        chosen, untested = self.settings_of(name), replace(data, test=None)
        run = train(CONTENDERS[name][0], chosen, untested, placement=placement, listener=events.append, review=False)
        model, test = prediction.loaded(run), data.test.patterns.gather()
        _classes(model, test.select(slice(1)))  # loads its kernels, which is no part of the time
        began = perf_counter()
        answers = [_classes(model, test)]
        seconds = perf_counter() - began
        for level in self.settings.noise[1:]:
            answers.append(_classes(model, noisy(test, data, level, self.settings.seed), placement))
        plane = _plane(data) if fold == 0 else None
        return Trial(
            right=[found == test.targets for found in answers],
            train_seconds=run.figures["train_seconds"],
            predict_seconds=seconds,
            ranks=run.figures["ranks"],
            regions=_classes(model, plane.grid()).reshape(GRID, GRID) if plane else None,
            notes=[event.text for event in events if isinstance(event, Note)],
        )


def _on_farm(contest: _Contest, seconds: dict[str, float], team: Team) -> dict[Entry, Trial | str]:
    """The master's side. Where one training is much of all the work, each worker gets that share of the ranks."""
    entries = [(name, fold) for name in seconds for fold in range(len(contest.splits))]
    longest_share = max(seconds.values()) / (sum(seconds.values()) * len(contest.splits))

    def direct(farm: Farm[Entry, Trial | str]) -> dict[Entry, Trial | str]:
        found = {}
        for done in farm.each(entries, lambda entry: seconds[entry[0]]):
            found[done.task], (name, fold) = done.result, done.task
            if isinstance(done.result, Trial):
                label = f"{name}, fold {fold + 1}" if contest.settings.folds else name
                for text in (*done.result.notes, f"{done.result.right[0].mean():.1%} right."):
                    team.tell(Note(f"{label}: {text}"))
        return found

    return farming(team, contest, direct, contest.settings.ranks_per_trial or max(1, round(team.size * longest_share)))


def _require_suited(name: str, data: Split) -> None:
    kind, inputs = data.encoding.kind, math.prod(data.encoding.shape)
    if name != "elman" and data.train.starts is not None:
        raise InputError("The patterns differ in length.")
    if name == "elman-whole" and kind != "images":
        raise InputError("The patterns are not images.")
    if name == "phi-polynomial" and inputs > MOST_POLYNOMIAL_INPUTS:
        raise InputError(f"{inputs:,} features have too many products; phi-random stands in for it.")
    if name in ("hopfield", "synergetic") and inputs < LEAST_MEMORY_INPUTS:
        raise InputError(f"A memory compares shapes, which takes at least {LEAST_MEMORY_INPUTS} features.")
    if name == "hopfield" and kind != "images" and len(np.unique(sample(data.train))) > 2:
        raise InputError("The patterns are neither images nor of two values.")


def options_of(name: str, settings: CompareSettings) -> dict[str, Any]:
    """A contender's options, as `train` would be given them."""
    kind, own = CONTENDERS[name]
    elman = {"hidden": settings.hidden and ",".join(map(str, settings.hidden)), "epochs": settings.epochs}
    return own | {option: value for option, value in elman.items() if value and kind == "elman"}


def _classes(model: Model, patterns: Patterns, placement: Placement | None = None) -> Array:
    return prediction.predict(model, patterns, placement, wanted=["prediction"])["prediction"]


def noisy(test: Patterns, data: Split, level: float, seed: int) -> Patterns:
    """Each value is replaced, with probability `level`, by one that its feature has in a random training pattern.

    In an image the value may come from any pixel of that colour, and in a sequence from any step of that input.
    Every model sees the same noise, and a higher level spoils the values that a lower one does, and more.
    """
    donors = data.train.select(slice(None, None, -(-len(data.train) // 1024))).gather().x
    grey = data.encoding.kind == "images" and len(data.encoding.shape) == 2
    donors = donors.reshape(-1, 1 if grey else donors.shape[-1])
    x = test.x.astype(np.result_type(test.x, donors, *(["f"] if test.x.dtype != donors.dtype else [])))
    values, random = x.reshape(-1), np.random.default_rng(seed)
    spoiled = np.flatnonzero(random.random(len(values), np.float32) < level)
    values[spoiled] = donors[random.integers(len(donors), size=len(spoiled)), spoiled % donors.shape[1]]
    return replace(test, x=x, file=None)


def sign_test(ours: Array, theirs: Array) -> float:
    """McNemar's exact test: the chance that two equally good models split their disagreements this unevenly."""
    from scipy.special import bdtr

    wins, losses = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0


def _ranking(
    trials: dict[str, list[Trial]], skipped: dict[str, str], first: Split, settings: CompareSettings
) -> Ranking:
    right = {name: np.concatenate([trial.right for trial in found], axis=1) for name, found in trials.items()}
    order = sorted(trials, key=lambda name: -int(right[name][0].sum()))
    best = right[order[0]][0]
    rows = [
        Standing(
            name=name,
            model=CONTENDERS[name][0],
            options=" ".join(f"{flag(option)} {value}" for option, value in options_of(name, settings).items()),
            accuracy=float(right[name][0].mean()),
            interval=wilson(int(right[name][0].sum()), len(best)),
            p_against_best=sign_test(right[name][0], best),
            fold_accuracies=[float(trial.right[0].mean()) for trial in trials[name]],
            train_seconds=float(np.mean([trial.train_seconds for trial in trials[name]])),
            predict_seconds=float(np.mean([trial.predict_seconds for trial in trials[name]])),
            ranks=trials[name][0].ranks,
            noise_accuracies=right[name].mean(axis=1).tolist(),
        )
        for name in order
    ]
    return Ranking(
        best=order[0],
        train_patterns=len(first.train),
        test_patterns=len(best),
        classes=len(first.encoding.classes),
        folds=settings.folds,
        seed=settings.seed,
        noise=list(settings.noise),
        models=rows,
        skipped=skipped,
    )


def _plane(data: Split) -> Plane | None:
    if data.encoding.shape != (2,) or data.test is None:
        return None
    shown = data.test.patterns.select(slice(None, None, -(-len(data.test.patterns) // MOST_DRAWN)))
    points = np.vstack([sample(data.train), shown.flat()]).astype(np.float64)
    margin = np.where(np.ptp(points, axis=0) > 0, 0.08 * np.ptp(points, axis=0), 1.0)
    (left, bottom), (right, top) = points.min(axis=0) - margin, points.max(axis=0) + margin
    names = data.encoding.features or ("feature 1", "feature 2")
    return Plane(names, data.test.classes, (left, right, bottom, top), shown.flat(), shown.targets)

"""The part of a run's page that shows an associative memory at work, from nothing but its weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parallel_nn.cluster.running import Placement
from parallel_nn.jobs import prediction, recalling
from parallel_nn.models.hopfield.model import STORED, Hopfield
from parallel_nn.models.hopfield.verdict import LEAST_RECALL
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.reports.page import embedded, embedded_image
from parallel_nn.reports.recall_pictures import picture
from parallel_nn.reports.run_plots import recall_against_noise
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.storage.runs import Run

MOST_STORED = 48
"""Stored patterns that are shown. The same ones are probed, repeated if they are fewer."""
NOISES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
SHOWN_NOISES = (0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.4)
"""One for each probe that is shown."""
LONGEST_SIDE = 192


class Stored(NamedTuple):
    name: str
    picture: str


class Probe(NamedTuple):
    noise: float
    original: str
    probe: str
    result: str
    verdict: str
    came_back: bool


@dataclass(frozen=True)
class MemorySection:
    count: int
    """All stored patterns, or prototypes."""
    stored: list[Stored]
    probes: list[Probe]
    recall: dict[float, float]
    """For each share of flipped pixels, the share of the probes that came back."""
    curve: str
    probes_a_level: int
    loses_patterns: bool


def memory_section(run: Run) -> MemorySection | None:
    if run.model not in ("hopfield", "synergetic") or not run.log.finished:
        return None
    model = prediction.loaded(run)
    assert isinstance(model, Hopfield | Synergetic)
    count = run.problem.patterns if isinstance(model, Hopfield) else run.problem.classes
    numbers = np.arange(MOST_STORED) * count // MOST_STORED
    patterns, names = model.stored(numbers), _names(run, model, numbers)
    tried = {noise: _tried(model, patterns, numbers, noise) for noise in NOISES}
    recall = {noise: float(found["came_back"].mean()) for noise, found in tried.items()}
    places = [place * MOST_STORED // len(SHOWN_NOISES) for place in range(len(SHOWN_NOISES))]
    return MemorySection(
        count=count,
        stored=[Stored(names[at], _picture(patterns[at])) for at in np.unique(numbers, return_index=True)[1]],
        probes=[_probe(run, model, tried[noise], at, noise) for at, noise in zip(places, SHOWN_NOISES, strict=True)],
        recall=recall,
        curve=embedded(recall_against_noise(NOISES, np.array(list(recall.values())), "probes that came back")),
        probes_a_level=MOST_STORED,
        loses_patterns=run.figures.get("stable_fraction", 1) < 1
        or run.figures.get("recall_fraction", 1) < LEAST_RECALL,
    )


def _names(run: Run, model: Hopfield | Synergetic, numbers: Array) -> list[str]:
    classes = run.encoding.classes
    if isinstance(model, Synergetic):
        return [str(classes[number]) for number in numbers]
    labels = model.weights.get("labels", np.full(run.problem.patterns, -1))
    return [f"no. {number}" + (f": {classes[labels[number]]}" if labels[number] >= 0 else "") for number in numbers]


def _tried(model: Hopfield | Synergetic, patterns: Array, numbers: Array, noise: float) -> Arrays:
    """A Hopfield network must restore every pixel, and a synergetic computer must name the class."""
    settings = RecallSettings(noise=noise)
    found = recalling.recall(model, Patterns(patterns), settings, placement=Placement(), details=True)
    if isinstance(model, Synergetic):
        return found | {"came_back": found["prediction"] == numbers}
    wrong = (found["x"] != found["original"]).reshape(len(patterns), -1).sum(axis=1)
    return found | {"wrong_pixels": wrong, "came_back": (wrong == 0) & (found["outcome"] == STORED)}


def _probe(run: Run, model: Hopfield | Synergetic, found: Arrays, at: int, noise: float) -> Probe:
    verdict, came_back = model.outcomes[found["outcome"][at]], bool(found["came_back"][at])
    if came_back:
        verdict = "came back"
    elif verdict == "stored" and isinstance(model, Synergetic):
        verdict = f"taken for {run.encoding.classes[found['prediction'][at]]}"
    elif verdict == "stored":
        verdict = f"became no. {found['match'][at]}"
    elif verdict == "spurious":
        verdict = f"spurious: {found['wrong_pixels'][at]:,} pixels off"
    original, probe, result = (_picture(found[name][at]) for name in ("original", "probe", "x"))
    return Probe(noise, original, probe, result, verdict, came_back)


def _picture(pattern: Array) -> str:
    image = picture(pattern)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return embedded_image(image)

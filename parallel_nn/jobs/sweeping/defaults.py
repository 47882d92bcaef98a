"""What a sweep tries when it is not told: the defaults first, and then settings that suit other data of this kind."""

import math
from collections.abc import Collection
from typing import Any

from parallel_nn.jobs.sweeping.space import Axes, Changes, Range, distinct, trials_of
from parallel_nn.models.elman.defaults import SAMPLES_A_HOP
from parallel_nn.models.elman.inputs.shapes import are_images, raw_shape
from parallel_nn.models.model import Model, Problem
from parallel_nn.settings.elman import ElmanSettings, Resolved

LONGER = 3
"""A longer training has this many times the epochs."""
_RIDGES = [0.001, 0.03, 1.0, 30.0]
_GRIDS: dict[str, list[Axes]] = {
    "hopfield": [{"rule": ["centred", "storkey", "projection", "dense"]}],
    "synergetic": [{"features": ["pixels", "fourier"], "ridge": _RIDGES}, {"prototypes": ["mean"]}],
    "linear": [
        {"ridge": _RIDGES},
        {"rule": ["perceptron"]},
        {"rule": ["piecewise"], "pieces": [2, 8, 32]},
        {"phi": ["random"], "phi_width": [0.5, 1.0, 2.0], "ridge": [0.01, 1.0]},
    ],
    "bayes": [{"covariance": ["shared", "per-class", "diagonal"], "shrinkage": [None, 0.01, 0.1, 0.4]}],
}
_FURTHER: dict[str, Axes] = {
    "elman": {
        "cell": ["elman", "gru"],
        "hidden": [(32,), (64,), (128,), (64, 64)],
        "learning_rate": Range(0.001, 0.03),
        "weight_decay": [0.01, 0.1, 0.3],
        "dropout": [0.0, 0.2],
    },
    "synergetic": {"ridge": Range(1e-4, 100.0)},
    "linear": {"phi": ["random"], "phi_width": Range(0.25, 4.0), "ridge": Range(1e-4, 100.0)},
    "bayes": {"covariance": ["shared", "per-class"], "shrinkage": Range(0.001, 1.0)},
}
"""Where trials are drawn from once the lists above are used up."""


def default_trials(model: Model, fixed: Collection[str], count: int | None) -> list[Changes]:
    """`count` trials, or the usual ones, for a model at its defaults. None changes a setting that is `fixed`."""
    settings, seed = model.settings, model.settings.seed
    listed = [trial for grid in _GRIDS.get(model.name, ()) for trial in trials_of(grid, None, seed)]
    if isinstance(settings, ElmanSettings):
        listed = _networks(settings, model.problem)
    own = ({name: value for name, value in each.items() if getattr(settings, name) != value} for each in listed)
    trials = distinct([{}, *(changes for changes in own if not changes.keys() & set(fixed))])
    further = {name: axis for name, axis in _FURTHER.get(model.name, {}).items() if name not in fixed}
    if count and count > len(trials):
        trials = distinct(trials + trials_of(further, count - len(trials), seed))
    return trials[:count]


def _networks(usual: Resolved, problem: Problem) -> list[Changes]:
    """Networks that are each good and unlike the others, so that they also make a good ensemble."""
    shape = raw_shape(usual, problem)
    relu: Changes = {"activation": "relu"} if usual.cell == "elman" else {}
    longer: Changes = {"epochs": LONGER * usual.epochs}
    gated: Changes = {"cell": "gru"} if shape.steps > 1 and usual.activation == "tanh" else {}
    wider = {"hidden": tuple(2 * units for units in usual.hidden)}
    reads_whole = not (usual.causal or usual.preset or problem.per_step or usual.task == "forecast")
    if not reads_whole or shape.steps == 1:
        narrower = {"hidden": tuple(math.ceil(units / 4) for units in usual.hidden)}
        rates = [{"learning_rate": float(f"{usual.learning_rate * factor:.3g}")} for factor in (3, 1 / 3)]
        return [relu, gated, wider, narrower, longer, *rates, {"hidden": usual.hidden * 2}, {"dropout": 0.2}]
    both = {"bidirectional": True}
    if are_images(problem):
        columns = {"feed": "columns"}
        return [both, both | columns, both | relu, gated, both | {"augment": not usual.augment}, wider, both | longer]
    if usual.frame > 1:
        return [relu, gated, relu | longer, *_framings(round(shape.mean_steps), relu, usual.classifies)]
    framed = both | {"frame": max(2, round(shape.mean_steps / 4)), "hop": 1, "differences": True}
    framed |= {"anomalies": not problem.mean_length}
    return [
        *(both, both | relu, both | gated | {"hidden": (64,)}, both | {"differences": True}),
        *(framed, framed | relu, framed | {"frame": 3}, framed | relu | longer, framed | {"augment": usual.classifies}),
    ]


def _framings(length: int, relu: Changes, classifies: bool) -> list[Changes]:
    """Other views of a long signal: finer and coarser frames, fewer derived signals, and less or more distortion."""

    def frames(count: int, hops: int, samples: int = SAMPLES_A_HOP) -> dict[str, Any]:
        box = math.ceil(length / (count * samples))
        hop = box * max(1, round(length / box / count))
        return {"frame": hops * hop, "hop": hop, "downsample": box}

    no_differences, no_anomalies = {"differences": False}, {"anomalies": False}
    views = [frames(48, 3), frames(24, 8, 4) | relu, frames(64, 4) | relu | no_anomalies, no_differences, no_anomalies]
    distortions = [
        relu | no_differences | {"stretch": 0.0, "shift": 0.01},
        relu | no_anomalies | {"stretch": 0.2, "shift": 0.12, "gain": 0.2},
    ]
    return views + distortions * classifies

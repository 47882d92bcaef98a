"""Settings that the user left open, chosen from the problem's shape alone: never from the ranks or the machine."""

import bisect
import math
from dataclasses import replace
from typing import Any

from parallel_nn.errors import InputError
from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.model import Problem
from parallel_nn.settings.elman import ElmanSettings

MOST_WEIGHTS = 2**30
USUAL = {
    "hidden": (128,),
    "activation": "tanh",
    "scale": "standard",
    "rule": "bptt",
    "optimizer": "adam",
    "momentum": 0.9,
    "schedule": "cosine",
    "clip": 1.0,
    "bidirectional": False,
    "precision": "float32",
    "smoothing": 0.0,
    "warmup": 0,
}
FORECAST = {"hidden": (32,), "readout": "last", "batch": 32}
PAPER = {
    "scale": "unit",
    "activation": "logistic",
    "rule": "elman",
    "optimizer": "sgd",
    "momentum": 0.0,
    "schedule": "constant",
    "clip": 0.0,
}


def completed(settings: ElmanSettings, problem: Problem) -> Any:
    _check_data(settings, problem)
    s = _fill(settings, **(FORECAST if settings.task == "forecast" else {}))
    s = _fill(s, **(USUAL | PAPER if s.preset else USUAL))
    steps, inputs, typical = fed_shape(s, problem)
    s = _fill(s, readout="last" if problem.per_step or steps == 1 else "both")
    s = _fill(s, batch=16 << bisect.bisect([500, 2_000, 20_000], problem.patterns))
    s = replace(s, batch=min(s.batch, problem.patterns))
    s = _fill(s, epochs=_epochs(s, problem), learning_rate=_learning_rate(s, inputs, typical))
    s = _fill(s, weight_decay=_weight_decay(s))
    weights = weight_count(s, problem)
    if weights > MOST_WEIGHTS:
        raise InputError(
            f"This network has {weights:,} weights, above the limit of {MOST_WEIGHTS:,}. Lower --hidden, or --size."
        )
    s = _fill(s, partition=_partition(s, weights, typical))
    s = _fill(s, lanes=1 if s.partition == "neurons" else _lanes(s.batch, typical), blocks=_blocks(s))
    _check(s, problem)
    return s


def weight_count(settings: Any, problem: Problem) -> int:
    below = (fed_shape(settings, problem).inputs, *settings.hidden)
    layers = sum(units * (inputs + units + 1) for inputs, units in zip(below, settings.hidden, strict=False))
    return layers + (below[-1] * (2 if settings.readout == "both" else 1) + 1) * (problem.outputs or problem.classes)


def _fill(settings: Any, **values: Any) -> Any:
    return replace(settings, **{name: value for name, value in values.items() if getattr(settings, name) is None})


def _epochs(settings: Any, problem: Problem) -> int:
    """About 4,000 steps in 10 to 100 epochs. A very small set gets 1,500 steps, unless it is a series to forecast."""
    steps = math.ceil(problem.patterns / settings.batch)
    most = 100 if settings.task == "forecast" else max(100, min(400, 1_500 // steps))
    return min(most, max(10, math.ceil(4_000 / steps)))


def _learning_rate(settings: Any, inputs: int, steps: float) -> float:
    """Lower where more weights move a unit at once, and where a change compounds over more steps of time."""
    share = min(1.0, math.sqrt(128 / max(inputs, *settings.hidden)), max(32 / steps, 1 / 6))
    plain = 0.5 if settings.activation == "logistic" else 0.2
    rate = 0.003 if settings.optimizer != "sgd" else plain * (1 - 0.75 * settings.momentum)
    return float(f"{rate * share:.3g}")


def _weight_decay(settings: Any) -> float:
    wanted = 0.0 if settings.optimizer == "sgd" else 0.3 if settings.task == "forecast" else 0.1
    return min(wanted, 0.01 / settings.learning_rate)


def _partition(settings: Any, weights: int, steps: float) -> str:
    """Neuron blocks exchange values at every step of time, and lanes exchange all weights once."""
    several_lanes, several_blocks = (settings.lanes or 1) > 1, (settings.blocks or 1) > 1
    if several_blocks:
        return "grid" if several_lanes else "neurons"
    weights -= sum(units**2 for units in settings.hidden) if steps == 1 else 0
    heavy = weights >= steps * max(150_000, 16 * settings.batch * sum(settings.hidden))
    return "neurons" if heavy and not several_lanes and not settings.blocks and min(settings.hidden) > 1 else "patterns"


def _lanes(batch: int, steps: float) -> int:
    """As many as leave each lane enough terms for its gradient to outweigh merging it."""
    return max(2, 1 << max(0, int(batch / max(8, 32 / steps)).bit_length() - 1))


def _blocks(settings: Any) -> int:
    if settings.partition in ("patterns", "layers"):
        return 1
    narrowest = min(settings.hidden)
    return min(narrowest, 8 if narrowest >= 256 else 4)


def _check_data(settings: ElmanSettings, problem: Problem) -> None:
    if settings.task == "classify" and problem.classes < 2:
        raise InputError("Classification needs patterns of at least two classes, and these have one class.")
    if settings.feed != "rows" and (problem.mean_length or problem.per_step or settings.task == "forecast"):
        raise InputError(f"--feed {settings.feed} needs patterns of one size with one target each. Use --feed rows.")
    if problem.per_step and settings.readout not in (None, "last"):
        raise InputError("With a target for each step, the output reads that step's state. Leave out --readout.")


def _check(s: Any, problem: Problem) -> None:
    if s.partition == "neurons" and s.lanes > 1:
        raise InputError("--partition neurons keeps the patterns in one lane. Use --partition grid for more --lanes.")
    if s.partition in ("patterns", "layers") and s.blocks > 1:
        raise InputError(f"--partition {s.partition} keeps each layer whole. Use neurons or grid for more --blocks.")
    if s.blocks > min(s.hidden):
        raise InputError(f"--blocks {s.blocks} is more than a layer's {min(s.hidden)} neurons. Lower it.")
    if s.rule == "elman" and s.truncate:
        raise InputError("--rule elman passes no error back through time, so --truncate has nothing to cut.")
    if s.learning_rate * s.weight_decay >= 1:
        raise InputError("--weight-decay times --learning-rate must be below 1, or each step wipes the weights out.")
    if s.class_weights and s.class_weights != ("balanced",) and len(s.class_weights) != problem.classes:
        raise InputError(f"--class-weights gives {len(s.class_weights)} weights for {problem.classes} classes.")
    if s.validation and problem.patterns < 2:
        raise InputError("--validation needs at least two patterns.")

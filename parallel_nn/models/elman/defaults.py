"""Settings that the user left open, chosen from the problem's shape alone: never from the ranks or the machine.

docs/elman.md gives the same rules as a table, and says on which data they were chosen.
"""

import bisect
import math
from dataclasses import replace
from typing import Any

from parallel_nn.models.elman import refusals
from parallel_nn.models.elman.cost import layer_flops, muon_flops
from parallel_nn.models.elman.inputs.shapes import are_images, fed_shape, raw_shape
from parallel_nn.models.elman.parameters import weight_count
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.model import Problem
from parallel_nn.settings.elman import ElmanSettings, Resolved

Draft = ElmanSettings[Any]
"""Settings on their way from given to resolved. Each stage below reads only what earlier ones have filled in."""

PLAIN = ElmanSettings.FORMAT_1
"""None of the ingredients that a plain Elman network lacks."""
FORECAST: dict[str, Any] = {"hidden": (32,), "readout": "last", "batch": 32, "optimizer": "adam"}
HORIZON: dict[str, Any] = {"batch": 64, "optimizer": "muon", "learning_rate": 0.01, "weight_decay": 0.9}
HORIZON_STEPS, HORIZON_EPOCHS = 700, (5, 25)
"""Neighbouring origins share most of their targets, so an epoch shows each many times, and noise is soon known by
heart. Few epochs and a strong decay keep the network near the simple rule that it corrects."""
PAPER = {"scale": "unit", "rule": "elman", "optimizer": "sgd", "momentum": 0.0, "schedule": "constant", "clip": 0.0}

STREAMED_STEPS, STREAMED_ROWS = 64, 32
"""Up to these lengths one direction remembers enough, so sequences and images stay causal."""
FRAMED_INPUTS = 32
"""Wider steps say enough by themselves, and their frames would be too wide."""
FRAMES, HOPS_A_FRAME, SAMPLES_A_HOP = 32, 4, 6
MANY_PATTERNS = 20_000
"""So many show enough variation of their own, and are not augmented."""
DRIFT = 1.5
"""A level that has wandered so far in the training recordings may well wander further still."""
MUON_WORTH = 4
"""Muon needs about a quarter of Adam's steps, so it may cost a few times a batch's flops."""
LANE_TERMS = 200
"""A lane's gradient is worth merging, and sending, once each of its elements is a sum of this many terms."""
CACHED_WEIGHTS = 100_000
"""A larger gradient is merged outside a core's own cache, at half the pace."""


def completed(given: ElmanSettings[None], problem: Problem) -> Resolved:
    refusals.check_given(given, problem)
    draft: Draft = given
    if draft.preset or draft.task == "forecast":
        draft = _plain(draft, problem)
    for stage in (_frames, _augmentation, _network, _partition, _optimiser, _schedule, _precision, _lanes):
        draft = stage(draft, problem)
    refusals.check_resolved(draft, problem)
    return draft


def _fill(draft: Draft, **values: Any) -> Draft:
    wanted = {name: value for name, value in values.items() if getattr(draft, name) is None}
    return replace(draft, **wanted) if wanted else draft


def _plain(draft: Draft, problem: Problem) -> Draft:
    """The paper's recipe, and a forecast's, leave out every later ingredient that is not asked for."""
    if draft.preset:
        draft = _fill(draft, **PAPER, activation="logistic" if draft.cell == "elman" else "tanh")
    if draft.task == "forecast":
        draft = _fill(_horizon(draft, problem) if problem.per_step else draft, **FORECAST)
    names = ("bidirectional", "differences", "anomalies", "smoothing", "warmup", "radius", "precision")
    return _fill(draft, **{name: PLAIN[name] for name in names})


def _horizon(draft: Draft, problem: Problem) -> Draft:
    least, most = HORIZON_EPOCHS
    draft = _fill(draft, epochs=min(most, max(least, HORIZON_STEPS * HORIZON["batch"] // problem.patterns)))
    has_blocks = draft.partition in ("neurons", "grid") or (draft.blocks or 1) > 1
    if has_blocks or draft.optimizer not in (None, "muon"):
        return draft
    decay = min(HORIZON["weight_decay"], 0.01 / (draft.learning_rate or HORIZON["learning_rate"]))
    return _fill(draft, **HORIZON | {"weight_decay": decay})


def _is_long(draft: Draft, problem: Problem) -> bool:
    """Whether the defaults may read a pattern whole, which cannot be streamed."""
    is_plain = draft.causal or draft.preset or problem.per_step or draft.task == "forecast"
    return not is_plain and raw_shape(draft, problem).steps > (STREAMED_ROWS if are_images(problem) else STREAMED_STEPS)


def _frames(draft: Draft, problem: Problem) -> Draft:
    """About FRAMES overlapping frames, whatever the length: few enough steps for errors to reach the first."""
    _, inputs, length = raw_shape(draft, problem)
    is_signal = _is_long(draft, problem) and not are_images(problem) and inputs <= FRAMED_INPUTS
    if draft.frame is None and draft.hop is None and is_signal:
        box = draft.downsample or math.ceil(length / (FRAMES * SAMPLES_A_HOP))
        draft = _fill(draft, hop=box * max(1, round(length / box / FRAMES)), downsample=box)
    box = draft.downsample or 1
    if draft.hop is not None and draft.hop > 1:
        draft = _fill(draft, frame=HOPS_A_FRAME * draft.hop)
    draft = _fill(draft, frame=box)
    draft = _fill(draft, hop=box * max(1, draft.frame // box // HOPS_A_FRAME))
    wanted = math.ceil(draft.frame / (HOPS_A_FRAME * SAMPLES_A_HOP))
    common = math.gcd(draft.frame, draft.hop)
    draft = _fill(draft, downsample=max(size for size in range(1, min(wanted, common) + 1) if common % size == 0))
    is_framed = is_signal and draft.frame > 1
    return _fill(draft, differences=is_framed, anomalies=is_framed and not problem.mean_length)


def _augmentation(draft: Draft, problem: Problem) -> Draft:
    """A class outlasts a small shift, but a real target may well be where or how large something is."""
    is_image = are_images(problem)
    suits = (is_image and min(problem.shape[:2]) >= 16) or (draft.frame > 1 and _is_long(draft, problem))
    usual = suits and draft.classifies and not (draft.preset or problem.per_step) and problem.patterns < MANY_PATTERNS
    amounts = {"stretch": 0.1, "shift": 0.05, "gain": 0.1}
    if is_image:
        amounts = {"stretch": 0.0, "shift": 0.0625, "gain": 0.0}
    elif problem.per_step or raw_shape(draft, problem).steps == 1:
        amounts = {"stretch": 0.0, "shift": 0.0, "gain": 0.1}
    amounts["drift"] = 0.0
    if problem.per_step and draft.classifies and problem.shape[0] > 1:
        amounts |= {"gain": 0.0, "drift": DRIFT}
        usual = not draft.preset
    draft = _fill(
        draft, **(amounts if (usual if draft.augment is None else draft.augment) else dict.fromkeys(amounts, 0))
    )
    return replace(draft, augment=any(getattr(draft, name) for name in amounts))


def _network(draft: Draft, problem: Problem) -> Draft:
    steps = fed_shape(draft, problem).steps
    has_blocks = draft.partition in ("neurons", "grid") or (draft.blocks or 1) > 1
    draft = _fill(draft, hidden=(64,) if draft.frame > 1 else (128,), activation="tanh", scale="standard", rule="bptt")
    draft = _fill(draft, bidirectional=_is_long(draft, problem) and steps > 1 and not has_blocks)
    pooled = "all" if draft.classifies and not draft.preset else "both"
    draft = _fill(draft, readout="last" if problem.per_step or steps == 1 else pooled)
    # A frame brings its own past along, and a long memory then mostly carries noise.
    # A class at each step mostly follows from the last few inputs.
    radius = 0.6 if problem.per_step and draft.classifies else PLAIN["radius"]
    draft = _fill(draft, radius=0.3 if draft.frame > 1 else radius)
    refusals.check_size(weight_count(draft, problem))
    return draft


def _partition(draft: Draft, problem: Problem) -> Draft:
    """Neuron blocks exchange values at every step of time, and lanes exchange all weights once."""
    steps, several_lanes = fed_shape(draft, problem).mean_steps, (draft.lanes or 1) > 1
    if (draft.blocks or 1) > 1:
        draft = _fill(draft, partition="grid" if several_lanes else "neurons")
    weights = weight_count(draft, problem) - (sum(units**2 for units in draft.hidden) if steps == 1 else 0)
    batch = min(draft.batch or _usual_batch(problem), problem.patterns)
    is_heavy = weights >= steps * max(150_000, 16 * batch * sum(draft.hidden))
    needs_whole = draft.cell != "elman" or draft.bidirectional or draft.optimizer == "muon" or min(draft.hidden) == 1
    draft = _fill(
        draft, partition="neurons" if is_heavy and not (several_lanes or draft.blocks or needs_whole) else "patterns"
    )
    narrowest = min(draft.hidden)
    return _fill(
        draft, blocks=1 if draft.partition in ("patterns", "layers") else min(narrowest, 8 if narrowest >= 256 else 4)
    )


def _usual_batch(problem: Problem, optimizer: str = "adam") -> int:
    """Muon loses little to a larger batch, which spreads its cost and gives more ranks work."""
    if optimizer == "muon" and problem.patterns >= MANY_PATTERNS:
        return 512
    return 16 << bisect.bisect([500, 2_000, MANY_PATTERNS], problem.patterns)


def _optimiser(draft: Draft, problem: Problem) -> Draft:
    """Muon, where a rank holds whole matrices and orthogonalising them costs little beside a batch."""
    if draft.optimizer is None:
        batch = min(draft.batch or _usual_batch(problem, "muon"), problem.patterns)
        is_cheap = muon_flops(draft, problem) <= MUON_WORTH * batch * sum(layer_flops(draft, problem))
        is_recurrent = fed_shape(draft, problem).steps > 1
        draft = _fill(draft, optimizer="muon" if is_cheap and is_recurrent and draft.blocks == 1 else "adam")
    draft = _fill(draft, batch=_usual_batch(problem, draft.optimizer), momentum=0.9, clip=1.0)
    smoothing = 0.1 if draft.classifies and draft.optimizer == "muon" and not problem.per_step else 0.0
    return _fill(replace(draft, batch=min(draft.batch, problem.patterns)), smoothing=smoothing)


def _schedule(draft: Draft, problem: Problem) -> Draft:
    """A larger batch takes fewer and longer steps, and never more epochs."""
    draft = _fill(draft, epochs=_epochs(draft, problem), learning_rate=_learning_rate(draft, problem))
    is_muon, is_large = draft.optimizer == "muon", draft.batch > _usual_batch(problem)
    draft = _fill(draft, schedule="linear" if is_muon else "cosine", warmup=5 if is_muon or is_large else 0)
    decay = 0.0 if draft.optimizer == "sgd" else 0.3 if draft.task == "forecast" else 0.1
    return _fill(draft, weight_decay=min(decay, 0.01 / draft.learning_rate))


def _epochs(draft: Draft, problem: Problem) -> int:
    usual = FORECAST["batch"] if draft.task == "forecast" else _usual_batch(problem)
    steps = math.ceil(problem.patterns / (draft.batch if draft.preset else usual))
    if draft.optimizer == "muon" and not draft.preset:
        # About 600 steps for a small set. Distorted patterns can be shown more often before they are known by heart.
        least = 30 if draft.augment and not problem.per_step else 10
        return min(400, max(least, math.ceil(600 / steps)))
    # About 4,000 steps in 10 to 100 epochs. A very small set gets 1,500 steps, unless it is a series to forecast.
    most = 100 if draft.task == "forecast" else max(100, min(400, 1_500 // steps))
    return min(most, max(10, math.ceil(4_000 / steps)))


def _learning_rate(draft: Draft, problem: Problem) -> float:
    _, inputs, steps = fed_shape(draft, problem)
    # Lower where more weights move a unit at once, and where a change compounds over more steps of time.
    share = min(1.0, math.sqrt(128 / max(inputs, *draft.hidden)), max(32 / steps, 1 / 6))
    if draft.optimizer == "sgd":
        rate = (0.5 if draft.activation == "logistic" else 0.2) * (1 - 0.75 * draft.momentum)
    elif draft.optimizer == "adam":
        rate = 0.003 * (1 if draft.preset else min(4, max(1, draft.batch / _usual_batch(problem)) ** 0.5))
    else:
        rate, share = min(0.025, max(0.008 if draft.frame > 1 else 0.004, 0.00044 * draft.batch**0.5)), share**0.5
    return float(f"{rate * share:.3g}")


def _precision(draft: Draft, problem: Problem) -> Draft:
    """bfloat16 halves the products' time, but each operand must be rounded. Real targets need more than 8 bits."""
    shape = fed_shape(draft, problem)
    is_wide = CELLS[draft.cell].gates * min(draft.hidden) >= 32
    repays_rounding = draft.batch * shape.mean_steps >= 128
    is_worth = draft.classifies and is_wide and repays_rounding and draft.blocks == 1
    return _fill(draft, precision="bfloat16" if is_worth else "float32")


def _lanes(draft: Draft, problem: Problem) -> Draft:
    """The largest power of two that leaves each lane enough work, and at least two."""
    steps = fed_shape(draft, problem).mean_steps
    terms = LANE_TERMS * (2 if weight_count(draft, problem) > CACHED_WEIGHTS else 1)
    least_patterns = max(8, 32 / steps) if draft.preset else max(1, min(32, terms / steps))
    lanes = max(2, 1 << max(0, int(draft.batch / least_patterns).bit_length() - 1))
    return _fill(draft, lanes=1 if draft.partition == "neurons" else lanes)

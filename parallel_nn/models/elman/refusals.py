"""Settings that cannot work together, or on this problem, each refused with the way out."""

from collections.abc import Iterator

from parallel_nn.errors import InputError, setting
from parallel_nn.models.elman.inputs.shapes import are_images, has_frames, raw_shape
from parallel_nn.models.model import Problem
from parallel_nn.settings.elman import ElmanSettings, Resolved

MOST_WEIGHTS = 2**30
FRAME_SETTINGS = ("frame", "hop", "downsample", "differences", "anomalies")
DISTORTIONS = ("stretch", "shift", "gain", "drift")

Checks = Iterator[tuple[object, str]]
"""Whether each fault is there, and its message."""


def check_given(given: ElmanSettings[None], problem: Problem) -> None:
    _refuse(_against_the_data(given, problem))
    _refuse(_ingredients(given, problem))


def check_size(weights: int) -> None:
    if weights > MOST_WEIGHTS:
        raise InputError(
            f"This network has {weights:,} weights, above the limit of {MOST_WEIGHTS:,}. "
            f"Lower {setting('hidden')}, or {setting('size')}."
        )


def check_resolved(settings: Resolved, problem: Problem) -> None:
    _refuse(_partitions(settings))
    _refuse(_learning(settings, problem))


def _refuse(checks: Checks) -> None:
    for is_there, message in checks:
        if is_there:
            raise InputError(message)


def _against_the_data(given: ElmanSettings[None], problem: Problem) -> Checks:
    feed = setting("feed")
    yield (
        given.classifies and problem.classes < 2,
        "Classification needs patterns of at least two classes, and these have one class.",
    )
    yield (
        given.feed != "rows" and (problem.mean_length or problem.per_step or given.task == "forecast"),
        f"{feed} {given.feed} needs patterns of one size with one target each. Use {feed} rows.",
    )
    yield (
        problem.per_step and given.readout not in (None, "last"),
        f"With a target for each step, the output reads that step's state. Leave out {setting('readout')}.",
    )
    yield (
        given.cell != "elman" and given.activation not in (None, "tanh"),
        f"The {given.cell} cell has its own activations. Leave out {setting('activation')}.",
    )


def _ingredients(given: ElmanSettings[None], problem: Problem) -> Checks:
    is_forecast, one_step = given.task == "forecast", raw_shape(given, problem).steps == 1
    for name in [name for name in FRAME_SETTINGS if getattr(given, name) not in (None, ElmanSettings.FORMAT_1[name])]:
        leave = f"Leave out {setting(name)}."
        yield (
            problem.per_step or is_forecast,
            f"A target for each step, or a forecast, takes the steps as they are. {leave}",
        )
        yield one_step, f"These patterns are fed in one step, so there is nothing to cut into frames. {leave}"
        yield given.causal, f"Frames cannot be streamed, which {setting('causal')} asks for. {leave}"
    yield given.causal and given.bidirectional, f"Give {setting('causal')} or {setting('bidirectional')}, not both."
    yield is_forecast and given.augment, f"A forecast is not augmented. Leave out {setting('augment')}."
    for name in [name for name in DISTORTIONS if getattr(given, name)]:
        leave = f"Leave out {setting(name)}."
        yield (
            given.augment is False or is_forecast,
            f"Nothing is distorted without {setting('augment')}, or in a forecast. {leave}",
        )
        yield are_images(problem) and name != "shift", f"Images are only shifted. {leave}"
        yield name == "drift" and given.feed != "rows", f"Only a sequence's inputs drift. {leave}"
        yield (
            problem.per_step and name in ("stretch", "shift"),
            f"Steps with targets of their own cannot be moved. {leave}",
        )
        yield one_step and not are_images(problem) and name != "gain", f"One step cannot be moved. {leave}"


def _partitions(settings: Resolved) -> Checks:
    partition, blocks = setting("partition"), setting("blocks")
    yield (
        settings.partition == "neurons" and settings.lanes > 1,
        f"{partition} neurons keeps the patterns in one lane. Use {partition} grid for more {setting('lanes')}.",
    )
    yield (
        settings.partition in ("patterns", "layers") and settings.blocks > 1,
        f"{partition} {settings.partition} keeps each layer whole. Use neurons or grid for more {blocks}.",
    )
    yield (
        settings.blocks > min(settings.hidden),
        f"{blocks} {settings.blocks} is more than a layer's {min(settings.hidden)} neurons. Lower it.",
    )
    whole = {
        f"{setting('cell')} {settings.cell}": settings.cell != "elman",
        setting("bidirectional"): settings.bidirectional,
        f"{setting('optimizer')} muon": settings.optimizer == "muon",
    }
    for what, is_given in whole.items():
        yield (
            is_given and settings.blocks > 1,
            f"{what} needs each layer whole on a rank. Use {partition} patterns or layers.",
        )


def _learning(settings: Resolved, problem: Problem) -> Checks:
    weights = settings.class_weights
    yield (
        has_frames(settings) and (settings.frame % settings.downsample or settings.hop % settings.downsample),
        f"{setting('downsample')} {settings.downsample} must divide both {setting('frame')} {settings.frame} and "
        f"{setting('hop')} {settings.hop}.",
    )
    yield (
        settings.hop > settings.frame,
        f"{setting('hop')} {settings.hop} would skip steps between frames of {settings.frame}. Lower it.",
    )
    yield (
        settings.rule == "elman" and settings.truncate,
        f"{setting('rule')} elman passes no error back through time, so {setting('truncate')} has nothing to cut.",
    )
    yield (
        settings.learning_rate * settings.weight_decay >= 1,
        f"{setting('weight_decay')} times {setting('learning_rate')} must be below 1, or a step wipes the weights out.",
    )
    yield (
        weights and weights != ("balanced",) and len(weights) != problem.classes,
        f"{setting('class_weights')} gives {len(weights or ())} weights for {problem.classes} classes.",
    )
    yield settings.validation and problem.patterns < 2, f"{setting('validation')} needs at least two patterns."

"""Probing an associative memory, with the probes split among threads or ranks."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from parallel_nn.cluster.events import Listener
from parallel_nn.cluster.mapping import ChunkFunction
from parallel_nn.cluster.running import Placement
from parallel_nn.jobs.prediction import shared_out
from parallel_nn.models.model import Predictor, Recaller
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.settings.recall import RecallSettings


def recall(
    model: Predictor,
    patterns: Patterns,
    settings: RecallSettings | None = None,
    *,
    placement: Placement | None = None,
    class_names: Sequence[Any] = (),
    details: bool = False,
    listener: Listener | None = None,
    unwanted: Collection[str] = (),
) -> Arrays:
    """The arrays of a loaded memory's `recall`, for all probes. `unwanted` ones are dropped chunk by chunk."""
    settings = settings or RecallSettings()
    settings.check_for(model.name)
    assert isinstance(model, Recaller)
    model.attend(settings, class_names)
    function: ChunkFunction = partial(model.recall, settings=settings, details=details)
    if unwanted:
        function = partial(_without, unwanted, function)
    return model.like_input(shared_out(model, function, patterns, placement, listener))


def _without(unwanted: Collection[str], function: ChunkFunction, patterns: Patterns, first: int) -> Arrays:
    return {name: values for name, values in function(patterns, first).items() if name not in unwanted}


def summary(model: Recaller, found: Arrays, patterns: Patterns, class_names: Sequence[Any]) -> dict[str, Any]:
    """The figures of a recall: "patterns" and "outcomes", and what else the arrays and the probes' labels allow."""
    counts = np.bincount(found["outcome"], minlength=len(model.outcomes))
    figures = {"patterns": len(patterns), "outcomes": dict(zip(model.outcomes, counts.tolist(), strict=True))}
    means = {"exact": "exact_fraction"} | {
        name: f"mean_{name}" for name in ("sweeps", "energy", "residual", "switches")
    }
    figures.update({figure: float(found[name].mean()) for name, figure in means.items() if name in found})
    if patterns.y is not None and model.problem.classes:
        figures["accuracy"] = float((found["prediction"] == patterns.targets).mean())
    if "scene" in found:
        figures["scenes"] = [[class_names[number] for number in row if number >= 0] for row in found["scene"]]
    return figures

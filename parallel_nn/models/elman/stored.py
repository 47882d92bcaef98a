"""The arrays that a network's settings make, against which a run file is held when it is opened."""

from collections.abc import Mapping

import numpy as np

from parallel_nn.models.checking import ArraySpec, Specs, require_arrays, unread
from parallel_nn.models.elman.inputs.shapes import raw_shape
from parallel_nn.models.elman.parameters import Parameters
from parallel_nn.models.elman.scores import Scores
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array
from parallel_nn.settings.elman import Resolved


def check(settings: Resolved, problem: Problem, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
    """Raise ValueError, with the reason, unless the arrays are those that the settings make."""
    learned = {name: ArraySpec(each.shape, np.float32) for name, each in Parameters(settings, problem).table.items()}
    steps, inputs, _ = raw_shape(settings, problem)
    is_tiny = "input_scale" in weights and unread(weights)["input_scale"].dtype == np.float64
    fitted: Specs = {
        "input_shift": ArraySpec((inputs,)),
        "input_scale": ArraySpec((inputs,), np.float64 if is_tiny else np.float32),
    }
    if settings.drift:
        fitted["input_wander"] = ArraySpec((inputs,))
    if settings.differences:
        fitted["difference_scale"] = ArraySpec((inputs,))
    if settings.anomalies:
        places = unread(weights)["anomaly_profile"].shape[:1] if "anomaly_profile" in weights else (steps,)
        fitted |= dict.fromkeys(("anomaly_profile", "anomaly_scale"), ArraySpec((*places, inputs)))
    if problem.outputs:
        fitted |= dict.fromkeys(("target_shift", "target_scale"), ArraySpec((problem.outputs,)))
    require_arrays(weights, learned | fitted)

    going_on = {f"{kind}.{name}": spec for kind in ("first", "second", "current") for name, spec in learned.items()}
    going_on["updates"], going_on["scores"] = ArraySpec((1,), np.int64), ArraySpec(Scores().stored().shape)
    needed = {"class_weights": ArraySpec((problem.classes,), np.float32)}
    require_arrays(progress, going_on | needed, optional=going_on if progress else going_on | needed)

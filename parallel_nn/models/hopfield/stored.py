"""The arrays that each rule stores, against which a run file is checked."""

import math
from collections.abc import Collection, Mapping
from typing import Never

import numpy as np

from parallel_nn.models.checking import ArraySpec, Specs, require_arrays, require_class_numbers, unread
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import SUMMED, is_factored
from parallel_nn.models.hopfield.sums import sum_type
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array
from parallel_nn.settings.hopfield import HopfieldSettings


def weight_specs(settings: HopfieldSettings[Never], problem: Problem) -> Specs:
    """The weights of a finished memory."""
    rule, count, neurons = settings.rule, problem.patterns, math.prod(problem.shape)
    specs = {"patterns": ArraySpec((count, bits.words(neurons)), np.uint64), "levels": ArraySpec((2,))}
    if problem.classes:
        specs["labels"] = ArraySpec((count,), np.int64)
    if settings.thresholds == "midpoint":
        specs["thresholds"] = specs["margins"] = ArraySpec((neurons,))
    if rule in SUMMED:
        specs["matrix"] = ArraySpec((neurons, neurons), sum_type(count).type)
    if rule == "centred":
        specs["totals"] = ArraySpec((neurons,), np.int64)
    elif rule == "projection":
        specs["basis"] = ArraySpec((None, neurons), np.float32)
    elif rule == "perceptron":
        specs |= {"partners": ArraySpec((count, neurons), np.int32), "violations": ArraySpec((1,), np.integer)}
    elif rule == "storkey" and is_factored(rule, count, neurons):
        specs["partners"] = ArraySpec((count, neurons))
    elif rule == "storkey":
        specs["matrix"] = ArraySpec((neurons, neurons))
    return specs


def check(
    settings: HopfieldSettings[Never],
    problem: Problem,
    weights: Mapping[str, Array],
    progress: Mapping[str, Array],
    optional: Collection[str],
) -> None:
    """Raise ValueError unless the arrays are those of these settings, of which the `optional` weights may be absent."""
    neurons = math.prod(problem.shape)
    require_arrays(weights, weight_specs(settings, problem), optional)
    sums = {"matrix": ArraySpec((neurons, neurons), sum_type(problem.patterns).type)}
    require_arrays(progress, sums if settings.rule == "projection" else {}, optional=sums)
    require_class_numbers(weights, "labels", problem.classes, least=-1)
    used = neurons % 64
    if used and "patterns" in weights and (unread(weights)["patterns"][:, -1] >> np.uint64(used)).any():
        raise ValueError(f"its patterns have more than {neurons:,} neurons")

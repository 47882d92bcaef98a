"""From a network's outputs to their errors, in place, and to the tallies of each answer."""

import math

import numpy as np
from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.recurrent.records import LOSS, RIGHT, WEIGHT
from parallel_nn.kernels.simd.functions import exponential
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT
from parallel_nn.kernels.simd.vector import load, store, subtract

LEAST_ERROR = 1e-12


@helper
def _normalise(values: Floats, row: int, classes: int) -> tuple[int, float]:
    """Turn a row of scores into probabilities. Returns the best class and ln(sum of e^score)."""
    best = 0
    for k in range(classes):
        best = k if values[row, k] > values[row, best] else best
    most, total = values[row, best], 0.0
    for at in range(0, classes, WIDTH):
        store(values, row, at, exponential(subtract(load(values, row, at), most)))
    for k in range(classes):
        total += values[row, k]
    share = 1 / total
    for k in range(values.shape[1]):
        values[row, k] = values[row, k] * share if k < classes else 0
    return best, most + math.log(total)


@kernel(OUT, types.int64, array(types.int64, 1, writes=True))
def softmax(values: Floats, classes: int, best: Numbers) -> bool:
    """Turn scores into probabilities, and name each row's best class. Returns whether all were finite."""
    finite = True
    for row in range(len(values)):
        best[row], normaliser = _normalise(values, row, classes)
        finite &= math.isfinite(normaliser)
    return finite


@kernel(OUT, OUT, array(types.int64, 1, "A"), NUMBERS, array(types.float32, 1), types.float64)
def cross_entropy(
    values: Floats, tallies: Floats, labels: Numbers, picks: Numbers, class_weights: Floats, smoothing: float
) -> None:
    """error = w (softmax(scores) - target) for row i, whose class is labels[picks[i]] and has the weight w.

    The target gives 1 - smoothing to that class, and spreads `smoothing` evenly over all classes.
    """
    classes = len(class_weights)
    spread = np.float32(smoothing / classes)
    for row in range(len(values)):
        label = labels[picks[row]]
        wanted, weight = (1 - smoothing) * values[row, label], class_weights[label]
        for k in range(classes if smoothing else 0):
            wanted += spread * values[row, k]
        best, normaliser = _normalise(values, row, classes)
        values[row, label] -= np.float32(1 - smoothing)
        for k in range(classes):
            error = values[row, k] - spread
            values[row, k] = error * weight if abs(error) > LEAST_ERROR else 0
        tallies[row, LOSS], tallies[row, WEIGHT] = weight * (normaliser - wanted), weight
        tallies[row, RIGHT] = weight if best == label else 0


@kernel(OUT, OUT, MATRIX)
def squared_error(values: Floats, tallies: Floats, targets: Floats) -> None:
    """The loss is the mean over outputs of (output - target)^2."""
    outputs = targets.shape[1]
    for row in range(len(values)):
        loss = 0.0
        for k in range(outputs):
            miss = values[row, k] - targets[row, k]
            loss += miss * miss
            values[row, k] = miss * 2 / outputs
        tallies[row, LOSS], tallies[row, WEIGHT] = loss / outputs, 1

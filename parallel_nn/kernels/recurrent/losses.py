"""From a network's outputs to its errors, in place.

Three more columns after the outputs take a row's weighted loss, its weight, and its weight again if it was classified
right. The bias's gradient then sums these over lanes and ranks, along with everything else.
"""

import math
from typing import Any

import numpy as np
from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.functions import exponential
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT
from parallel_nn.kernels.simd.vector import load, store, subtract


@helper
def _normalise(values: Any, row: int, classes: int) -> tuple[int, float]:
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
def softmax(values: Any, classes: int, best: Any) -> None:
    for row in range(len(values)):
        best[row] = _normalise(values, row, classes)[0]


@kernel(OUT, array(types.int64, 1, "A"), NUMBERS, array(types.float32, 1))
def cross_entropy(values: Any, labels: Any, picks: Any, class_weights: Any) -> None:
    """error = w (softmax(scores) - one-hot label), where w is the weight of the row's class."""
    classes = len(class_weights)
    for row in range(len(values)):
        label = labels[picks[row]]
        score, weight = values[row, label], class_weights[label]
        best, normaliser = _normalise(values, row, classes)
        values[row, label] -= np.float32(1)
        for k in range(classes):
            values[row, k] = values[row, k] * weight if abs(values[row, k]) > 1e-12 else 0
        values[row, classes] = weight * (normaliser - score)
        values[row, classes + 1] = weight
        values[row, classes + 2] = weight if best == label else 0


@kernel(OUT, MATRIX)
def squared_error(values: Any, targets: Any) -> None:
    """The loss is the mean over outputs of (output - target)^2."""
    outputs = targets.shape[1]
    for row in range(len(values)):
        loss = 0.0
        for k in range(outputs):
            miss = values[row, k] - targets[row, k]
            loss += miss * miss
            values[row, k] = miss * 2 / outputs
        values[row, outputs], values[row, outputs + 1] = loss / outputs, 1

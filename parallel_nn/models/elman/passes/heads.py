"""What the outputs mean: classes or real targets, for each pattern or for each step."""

from typing import Protocol

import numpy as np

from parallel_nn import kernels
from parallel_nn.errors import InputError
from parallel_nn.kernels.simd.memory import Floats, Numbers
from parallel_nn.models.elman.inputs.feeding import baseline
from parallel_nn.models.elman.inputs.groups import Group
from parallel_nn.models.model import Batch, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.elman import Resolved


class Head(Protocol):
    def errors(self, values: Floats, tallies: Floats, batch: Batch, group: Group) -> None:
        """Turn each row of outputs into the loss's derivative by it, and write its tallies."""

    def answers(self, values: Floats, patterns: Patterns, picks: Numbers) -> Arrays:
        """The "prediction" for each row of outputs, and whatever else they say."""


def head_for(settings: Resolved, problem: Problem, fitted: Arrays, class_weights: Floats | None = None) -> Head:
    if problem.outputs:
        return RealHead(settings, problem, fitted)
    weights = np.ones(problem.classes, np.float32) if class_weights is None else class_weights
    return ClassHead(weights, settings.smoothing, problem.per_step)


class ClassHead:
    """The softmax of the outputs, and the cross-entropy."""

    def __init__(self, class_weights: Floats, smoothing: float, per_step: bool) -> None:
        self._class_weights, self._smoothing, self._per_step = class_weights, smoothing, per_step

    def errors(self, values: Floats, tallies: Floats, batch: Batch, group: Group) -> None:
        labels, picks = batch.source.y, batch.picks
        if self._per_step:
            labels, picks = _packed_targets(batch, group)[:, 0], group.counting
        assert labels is not None
        kernels.losses.cross_entropy(values, tallies, labels, picks, self._class_weights, self._smoothing)

    def answers(self, values: Floats, patterns: Patterns, picks: Numbers) -> Arrays:
        best, classes = np.empty(len(values), np.int64), len(self._class_weights)
        if not kernels.losses.softmax(values, classes, best):
            raise _overflow()
        return {"prediction": best, "probabilities": values[:, :classes].copy()}


class RealHead:
    """Standardised targets, and the squared error. In a forecast, a step whose targets are NaN has none."""

    def __init__(self, settings: Resolved, problem: Problem, fitted: Arrays) -> None:
        self._settings, self._per_step = settings, problem.per_step
        self._shift, self._scale = fitted["target_shift"], fitted["target_scale"]

    def errors(self, values: Floats, tallies: Floats, batch: Batch, group: Group) -> None:
        assert batch.source.y is not None
        if self._per_step:
            targets = _packed_targets(batch, group)
        else:
            targets = batch.source.y[batch.picks] - baseline(self._settings, batch.source, batch.picks)
        kernels.losses.squared_error(values, tallies, ((targets - self._shift) * self._scale).astype(np.float32))
        if self._per_step and self._settings.task == "forecast":
            blank = np.isnan(targets[:, 0])
            values[blank], tallies[blank] = 0, 0

    def answers(self, values: Floats, patterns: Patterns, picks: Numbers) -> Arrays:
        targets = values[:, : len(self._scale)] / self._scale + self._shift
        if not np.isfinite(targets).all():
            raise _overflow()
        return {"prediction": targets + baseline(self._settings, patterns, picks)}


def _packed_targets(batch: Batch, group: Group) -> Array:
    """(packed rows, values of a target)"""
    listed = batch.patterns.targets.reshape(group.size, -1)
    packed = np.empty_like(listed)
    packed[group.listed] = listed
    return packed


def _overflow() -> InputError:
    return InputError(
        "Some inputs lie so far outside the training data that the network's float32 overflows. "
        "Check their units, and whether a huge number marks a gap."
    )

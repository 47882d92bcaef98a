"""Dealing patterns into lanes, and drawing batches from them. Nothing here depends on the ranks."""

import numpy as np

from parallel_nn.models.model import Batch, Model
from parallel_nn.models.patterns import Array, Patterns

_DEAL, _SHUFFLE = 1, 2


class Deal:
    """Which patterns each lane holds."""

    def __init__(self, model: Model) -> None:
        order = np.random.default_rng([model.settings.seed, _DEAL]).permutation(model.problem.patterns)
        training = len(order) - model.plan.validation
        if model.plan.validates_last:
            order = order[np.argsort(order >= training, kind="stable")]
        self._groups, self._lanes = np.split(order, [training]), model.plan.lanes

    def numbers(self, lanes: range) -> Array:
        """The patterns of some lanes: lane after lane those that train, then those that validate."""
        held = [np.sort(group[lane :: self._lanes]) for group in self._groups for lane in lanes]
        return np.concatenate(held) if held else np.zeros(0, np.int64)


class Schedule:
    """The batches of a run of lanes.

    Think of an epoch as one queue whose place q belongs to lane q mod L. A step takes the next `batch` places, so
    every batch but the last is full, whether or not L divides it, and no pattern is dropped or repeated.
    """

    def __init__(self, model: Model, lanes: range, share: Patterns, numbers: Array) -> None:
        """`share` selects the patterns `numbers`, which are those that the `Deal` gives for these lanes."""
        self._model, self._lanes = model, lanes
        self._source = Patterns(share.x, share.y, share.starts, share.per_step)
        self._places, self._numbers = share.places, numbers
        counts = [model.problem.patterns - model.plan.validation, model.plan.validation]
        training, validation = (self._taken(count, model.plan.batch) for count in counts)
        self._training_sizes = training[-1]
        sizes = np.concatenate([np.diff(training, axis=0), np.diff(validation, axis=0)])
        lane_starts = np.cumsum([0, *training[-1], *validation[-1]])[:-1].reshape(2, len(lanes))
        firsts = np.concatenate([lane_starts[0] + training[:-1], lane_starts[1] + validation[:-1]])
        self._edges = np.pad(sizes.cumsum(axis=1), [(0, 0), (1, 0)])
        self._step_starts = [0, *self._edges[:, -1].cumsum().tolist()]
        offsets = firsts.ravel() - (sizes.cumsum() - sizes.ravel())
        self._by_step = np.repeat(offsets, sizes.ravel()) + np.arange(len(numbers))
        self._steps, self._epoch = model.plan.epoch_steps, -1

    def batch(self, step: int) -> Batch:
        epoch, within = divmod(step, self._steps)
        if epoch != self._epoch:
            order = self._shuffled(epoch)[self._by_step]
            self._epoch, self._picks, self._picked = epoch, self._places[order], self._numbers[order]
        span = slice(self._step_starts[within], self._step_starts[within + 1])
        return Batch(step, self._lanes, self._source, self._picks[span], self._picked[span], self._edges[within])

    def _taken(self, count: int, batch: int) -> Array:
        """(steps + 1, lanes): how many of `count` patterns each lane has given before each step."""
        queue = np.minimum(np.arange(0, count + batch, batch), count)
        return -((np.array(self._lanes, int) - queue[:, None]) // self._model.plan.lanes)

    def _shuffled(self, epoch: int) -> Array:
        order = np.arange(len(self._numbers))
        if self._model.plan.shuffled:
            for lane, own in zip(self._lanes, np.split(order, self._training_sizes.cumsum()), strict=False):
                np.random.default_rng([self._model.settings.seed, _SHUFFLE, lane, epoch]).shuffle(own)
        return order

"""Dealing patterns into lanes, and drawing batches from them. Nothing here depends on the ranks."""

import numpy as np

from parallel_nn.models.model import Batch, Trainable
from parallel_nn.models.patterns import Array, Patterns

_DEALING, _SHUFFLING = 1, 2
"""They keep the two uses of the seed apart."""


class LaneAssignment:
    """Which patterns each lane holds. They are shuffled once, and dealt to the lanes like cards."""

    def __init__(self, model: Trainable) -> None:
        plan = model.plan
        order = np.random.default_rng([model.settings.seed, _DEALING]).permutation(plan.patterns)
        training = plan.patterns - plan.validation
        if plan.validates_last:
            order = order[np.argsort(order >= training, kind="stable")]
        self._training_and_validation = _dealt(order[:training], plan.lanes), _dealt(order[training:], plan.lanes)
        self._last: tuple[range, Array] = range(0), order[:0]

    def numbers(self, lanes: range) -> Array:
        """The patterns of some lanes: lane after lane those that train, then those that validate."""
        if lanes != self._last[0]:
            hands = [dealt[lanes.start : lanes.stop].copy() for dealt in self._training_and_validation]
            for each in hands:
                each.sort()
            self._last = lanes, np.concatenate([each[each >= 0] for each in hands])
        return self._last[1]


def _dealt(numbers: Array, lanes: int) -> Array:
    """(lanes, rounds), with -1 where the last round does not reach a lane."""
    rounds = np.full((-(-len(numbers) // lanes), lanes), -1)
    rounds.reshape(-1)[: len(numbers)] = numbers
    return rounds.T


class BatchSchedule:
    """The batches of a run of lanes.

    Think of an epoch as one queue whose place q belongs to lane q mod L. A step takes the next `batch` places, so
    every batch but the last is full, whether or not L divides it, and no pattern is dropped or repeated.
    """

    def __init__(self, model: Trainable, lanes: range, share: Patterns, numbers: Array) -> None:
        """`share` selects the patterns `numbers`, which are those that the `LaneAssignment` gives for these lanes."""
        self._plan, self._seed, self._lanes = model.plan, model.settings.seed, lanes
        self._source = Patterns(share.x, share.y, share.starts, share.per_step)
        self._places, self._numbers = share.places, numbers
        self._epoch_steps, self._epoch = model.plan.epoch_steps, -1

        training = self._taken(self._plan.patterns - self._plan.validation)
        validation = self._taken(self._plan.validation)
        self._training_sizes = training[-1]
        # (steps, lanes): how many patterns a lane gives to a step, and where in `numbers` the first of them lies.
        sizes = np.concatenate([np.diff(training, axis=0), np.diff(validation, axis=0)])
        lane_starts = np.concatenate([[0], training[-1], validation[-1]]).cumsum()[:-1].reshape(2, len(lanes))
        firsts = np.concatenate([lane_starts[0] + training[:-1], lane_starts[1] + validation[:-1]])
        # (steps, lanes + 1): each step's `Batch.edges`.
        self._edges = np.zeros((len(sizes), len(lanes) + 1), np.int64)
        sizes.cumsum(axis=1, out=self._edges[:, 1:])
        self._step_starts = [0, *self._edges[:, -1].cumsum().tolist()]
        # (patterns,): the permutation from lane after lane to step after step.
        starts_by_step = sizes.cumsum() - sizes.ravel()
        self._by_step = np.repeat(firsts.ravel() - starts_by_step, sizes.ravel()) + np.arange(len(numbers))

    def batch(self, step: int) -> Batch:
        epoch, within = divmod(step, self._epoch_steps)
        if epoch != self._epoch:
            order = self._shuffled(epoch)[self._by_step]
            self._epoch, self._picks, self._picked = epoch, self._places[order], self._numbers[order]
        span = slice(self._step_starts[within], self._step_starts[within + 1])
        return Batch(step, self._lanes, self._source, self._picks[span], self._picked[span], self._edges[within])

    def _taken(self, count: int) -> Array:
        """(steps + 1, lanes): how many of `count` patterns each lane has given before each step.

        Of the first q places of the queue, lane l has ceil((q - l) / L).
        """
        batch = self._plan.batch
        queue = np.minimum(np.arange(0, count + batch, batch), count)
        return -((np.arange(self._lanes.start, self._lanes.stop) - queue[:, None]) // self._plan.lanes)

    def _shuffled(self, epoch: int) -> Array:
        """An order of `numbers` in which each lane has shuffled its training patterns, keyed by lane and epoch."""
        order = np.arange(len(self._numbers))
        if self._plan.shuffled:
            for lane, own in zip(self._lanes, np.split(order, self._training_sizes.cumsum()), strict=False):
                np.random.default_rng([self._seed, _SHUFFLING, lane, epoch]).shuffle(own)
        return order

"""The loss's gradient for the lanes of a batch."""

from collections import defaultdict
from functools import partial

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import Floats, Numbers
from parallel_nn.models.elman.inputs.feeding import Draws
from parallel_nn.models.elman.passes.heads import head_for
from parallel_nn.models.elman.passes.network import Network, Pass
from parallel_nn.models.model import Batch

DROPOUT, AUGMENTING = 5, 6
"""Tell these random numbers from all others."""


class Gradients:
    def __init__(self, network: Network, class_weights: Floats) -> None:
        self._network = network
        self._head = head_for(network.settings, network.problem, network.fitted, class_weights)
        self._passes: dict[int, Pass] = defaultdict(partial(Pass, network))

    def forward(self, batch: Batch, learning: bool, slot: int = 0) -> None:
        """A pipeline keeps each lane's pass in a slot of its own until its errors come back."""
        settings, draws = self._network.settings, None
        if not len(batch.picks):
            return
        if learning and settings.augment:
            draws = Draws(kernels.random.key(settings.seed, AUGMENTING, batch.step), batch.numbers)
        masks = partial(self._mask, batch) if learning and settings.dropout else None
        self._passes[slot].forward(self._network.feed(batch.source, batch.picks, draws), masks)

    def backward(self, batch: Batch, learning: bool, out: Floats, slot: int = 0) -> None:
        """Sum the gradient into `out`, or, when not learning, only the tallies."""
        if not learning or not len(batch.picks):
            out.fill(0)
        if not len(batch.picks):
            return
        this = self._passes[slot]
        if this.readout:
            this.readout.forward()
            self._head.errors(this.readout.values, this.readout.tallies, batch, this.group)
            this.readout.sum_lanes(out, batch.edges, learning)
        if learning:
            this.backward()
            this.sum_lanes(out, batch.edges)

    def _mask(self, batch: Batch, layer: int) -> Floats:
        settings = self._network.settings
        key = kernels.random.key(settings.seed, DROPOUT, batch.step, layer)
        return dropout_mask(key, batch.numbers, settings.hidden[layer] * (1 + settings.bidirectional), settings.dropout)


def dropout_mask(key: np.uint64, numbers: Numbers, units: int, share: float) -> Floats:
    """(patterns, units): 0 for a share of the units and 1 / (1 - share) for the rest, the same at every step."""
    draws = np.empty((len(numbers), units))
    kernels.random.uniforms(key, numbers, draws)
    return (draws >= share) * np.float32(1 / (1 - share))

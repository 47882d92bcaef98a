"""The loss's gradient for the lanes of a batch."""

from collections import defaultdict
from functools import partial

import numpy as np

from parallel_nn import kernels
from parallel_nn.models.elman.network import Network, Pass
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array


class Gradients:
    def __init__(self, network: Network, class_weights: Array) -> None:
        self._network, self._class_weights = network, class_weights
        self._passes: dict[int, Pass] = defaultdict(partial(Pass, network))

    def forward(self, batch: Batch, learning: bool, slot: int = 0) -> None:
        """A pipeline keeps each lane's pass in a slot of its own until its errors come back."""
        if len(batch.picks):
            masks = partial(self._mask, batch) if learning and self._network.settings.dropout else None
            self._passes[slot].forward(batch.source, batch.picks, masks)

    def backward(self, batch: Batch, learning: bool, out: Array, slot: int = 0) -> None:
        """Sum the gradient into `out`, or, when not learning, only the loss."""
        if not learning or not len(batch.picks):
            out.fill(0)
        if not len(batch.picks):
            return
        this = self._passes[slot]
        if this.readout:
            this.readout.forward()
            self._errors(batch, this, this.readout.values)
            this.readout.gradient(this.readout.weights.place.of(out), batch.edges)
        if learning:
            this.backward()
            for layer in this.layers:
                layer.gradient(layer.weights.place.of(out), batch.edges)

    def _errors(self, batch: Batch, this: Pass, values: Array) -> None:
        network, y = self._network, batch.source.y
        assert y is not None
        if not network.problem.outputs:
            return kernels.losses.cross_entropy(values, y, batch.picks, self._class_weights)
        if network.problem.per_step:
            targets = np.empty((this.group.size, y.shape[-1]))
            targets[this.group.listed] = batch.patterns.targets.reshape(targets.shape)
        else:
            targets = y[batch.picks] - network.feed.baseline(batch.source, batch.picks)
        scaled = (targets - network.fitted["target_shift"]) * network.fitted["target_scale"]
        kernels.losses.squared_error(values, scaled.astype(np.float32))

    def _mask(self, batch: Batch, layer: int) -> Array:
        settings = self._network.settings
        key = np.random.SeedSequence([settings.seed, batch.step, layer]).generate_state(1, np.uint64)
        return dropout_mask(key, batch.numbers, settings.hidden[layer], settings.dropout)


def dropout_mask(key: Array, numbers: Array, units: int, share: float) -> Array:
    """(patterns, units): 0 for a share of the units and 1 / (1 - share) for the rest, the same at every step.

    It is a hash (SplitMix64's) of the key, the pattern's number and the unit, so no rank depends on another's draws.
    """
    bits = (numbers[:, None] * units + np.arange(units)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits >> np.uint64(32) >= int(share * 2**32)) * np.float32(1 / (1 - share))

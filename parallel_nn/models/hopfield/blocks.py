"""Wide factors, arranged for the sweeps of `kernels/hopfield/blockwise.py`."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import Couplings
from parallel_nn.models.patterns import Array


def _keys(states: Array) -> list[bytes]:
    return [row.tobytes() for row in np.packbits(states > 0, axis=1)]


class Blocks:
    """The couplings in blocks of the neurons that a sweep visits one after another."""

    def __init__(
        self, couplings: Couplings, thresholds: Array, tolerance: np.float32, order: Array, stable: Array
    ) -> None:
        """`stable` holds, as bits, states that are known to rest. Reaching one spares the sweep that would show it."""
        assert couplings.right is not None
        self.order, self._right, size = order, couplings.right, kernels.blockwise.BLOCK
        self._back = np.argsort(order)
        self._stable = set(_keys(bits.unpack(stable, len(order)).take(order, axis=1)))
        count = -(-len(order) // size)
        self._left = aligned((count, self._right.shape[1], size))
        self._within, self._limits = aligned((count, size, size)), aligned((count, 2, size))
        for block in range(count):
            neurons = order[block * size : (block + 1) * size]
            left, within = self._left[block], self._within[block, : len(neurons)]
            kernels.products.transpose(left, couplings.left[neurons])
            kernels.products.product(within, within[:0], self._right[neurons], left)
            self._limits[block, :, : len(neurons)] = couplings.own[neurons] - tolerance, thresholds[neurons]

    def settle(self, states: Array, picks: Array, sweeps: int) -> Array:
        """As `Pairwise.sweep`. A probe that a sweep leaves as it was takes no part in the next."""
        size, last = kernels.blockwise.BLOCK, np.zeros(len(picks), np.int32)
        overlaps, fields = aligned((len(picks), self._right.shape[1])), aligned((len(picks), size))
        kernels.products.product(overlaps, overlaps[:0], states[picks].astype(np.float32), self._right)
        moving, spins = np.arange(len(picks)), states[picks].take(self.order, axis=1)
        network = self._left, self._within, self._limits, self._right, self.order
        for sweep in range(1, sweeps + 1):
            before, count = spins.copy(), len(moving)
            kernels.blockwise.sweep(spins, overlaps[:count], *network, fields[:count], np.empty(size, np.int64))
            moved = np.flatnonzero((spins != before).any(axis=1))
            last[moving[moved]] = sweep
            moved = moved[[key not in self._stable for key in _keys(spins[moved])]]
            if len(moved) < count:
                rested = np.setdiff1d(np.arange(count), moved)
                states[picks[moving[rested]]] = spins[rested].take(self._back, axis=1)
                moving, spins, overlaps[: len(moved)] = moving[moved], spins[moved], overlaps[moved]
            if not len(moving):
                break
        states[picks[moving]] = spins.take(self._back, axis=1)
        return last

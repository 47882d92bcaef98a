"""Wide factors, arranged for the sweeps of `kernels/hopfield/blockwise.py`."""

from collections.abc import Iterator

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import Couplings
from parallel_nn.models.patterns import Array
from parallel_nn.models.tiles import spans

STRETCHES = 4
"""Parts of a later sweep, after each of which probes may be found at rest. What the first leaves lies early in it."""


def _keys(spins: Array) -> list[bytes]:
    packed = np.packbits(spins > 0, axis=1)
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()


class Blocks:
    """The couplings in blocks of the neurons that a sweep visits one after another."""

    def __init__(
        self, couplings: Couplings, thresholds: Array, tolerance: np.float32, order: Array, stable: Array
    ) -> None:
        """`stable` holds, as bits, states that are known to rest. Reaching one spares the sweep that would show it."""
        assert couplings.right is not None
        self.order, self._right, size = order, couplings.right, kernels.blockwise.BLOCK
        self._back = np.argsort(order)
        count = -(-len(order) // size)
        self._columns = np.pad(order, (0, count * size - len(order)), constant_values=len(order))
        self._stable = set(_keys(self._arranged(bits.unpack(stable, len(order)))))
        self._left = aligned((count, self._right.shape[1], size))
        self._within, self._limits = aligned((count, size, size)), aligned((count, 2, size))
        for block in range(count):
            neurons = order[block * size : (block + 1) * size]
            left, within = self._left[block], self._within[block, : len(neurons)]
            kernels.products.transpose(left, couplings.left[neurons])
            kernels.products.product(within, within[:0], self._right[neurons], left)
            self._limits[block, :, : len(neurons)] = couplings.own[neurons] - tolerance, thresholds[neurons]

    def _arranged(self, states: Array) -> Array:
        """In the order of the sweep, with zeros up to whole blocks."""
        spins = states.take(self._columns, axis=1, mode="clip")
        spins[:, len(self.order) :] = 0
        return spins

    def settle(self, states: Array, picks: Array, sweeps: int) -> Array:
        """As `Pairwise.sweep`. A probe that is at rest takes no further part."""
        size, last, given = kernels.blockwise.BLOCK, np.zeros(len(picks), np.int32), states[picks]
        overlaps, fields = aligned((len(picks), self._right.shape[1])), aligned((len(picks), size))
        for span in spans(len(given), given.shape[1]):
            kernels.products.product(overlaps[span], overlaps[:0], given[span].astype(np.float32), self._right)
        moving, spins, blocks = np.arange(len(picks)), self._arranged(given), len(self._left)
        for sweep, own in self._stretches(sweeps):
            columns, count = slice(own.start * size, own.stop * size), len(moving)
            part, before = spins[:, columns], spins[:, columns].copy()
            network = self._left[own], self._within[own], self._limits[own], self._right, self.order[columns]
            kernels.blockwise.sweep(
                part.view(np.uint8), overlaps[:count], *network, fields[:count], np.empty(size, int)
            )
            last[moving[(part != before).any(axis=1)]] = sweep
            resting = (last[moving] < sweep) & (own.stop >= blocks)
            if self._stable:
                resting |= np.fromiter(map(self._stable.__contains__, _keys(spins)), bool)
            if resting.any():
                states[picks[moving[resting]]] = spins[resting].take(self._back, axis=1)
                moving, spins = moving[~resting], spins[~resting]
                overlaps[: len(moving)] = overlaps[:count][~resting]
            if not len(moving):
                break
        states[picks[moving]] = spins.take(self._back, axis=1)
        return last

    def _stretches(self, sweeps: int) -> Iterator[tuple[int, slice]]:
        """Each sweep's number, with runs of the blocks."""
        blocks = len(self._left)
        for sweep in range(1, sweeps + 1):
            length = -(-blocks // STRETCHES) if sweep > 1 and self._stable else blocks
            yield from ((sweep, slice(start, start + length)) for start in range(0, blocks, length))

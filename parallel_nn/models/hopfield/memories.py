"""What the dynamics ask of stored patterns: their fields, their energy, and the nearest of them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned, padded
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.blocks import Blocks
from parallel_nn.models.hopfield.couplings import WIDE, Couplings
from parallel_nn.models.patterns import Array

TOLERANCE = 1e-5
"""A field this small is rounding, and leaves its neuron as it is."""
BLEND_WEIGHTS = np.exp(-2.0 * np.arange(12))
"""The dense rule's weight of a pattern that is 0, 1, ... pixels further off than the nearest, down to 1e-10."""
MOST_LOOKED_UP = 256
"""Patterns whose energies cost less than those of a chunk of probes."""
_ARRANGING = threading.Lock()


class Memory(ABC):
    """Stored patterns. States are int8 rows (n, N) of +1 and -1."""

    def __init__(self, packed: Array, neurons: int) -> None:
        self.packed, self.neurons = packed, neurons
        self.panels = bits.pattern_panels(packed)

    @abstractmethod
    def fields(self, states: Array) -> Array:
        """Each neuron's field less its threshold."""

    @abstractmethod
    def energy(self, states: Array) -> Array:
        """(n,)"""

    def energy_of_recalled(self, states: Array, match: Array, is_stored: Array) -> Array:
        """`energy`, which is looked up for the states that are the stored pattern `match`."""
        if len(self.packed) > MOST_LOOKED_UP:
            return self.energy(states)
        energy = self._stored_energies[match]
        if not is_stored.all():
            energy[~is_stored] = self.energy(states[~is_stored])
        return energy

    @cached_property
    def _stored_energies(self) -> Array:
        return self.energy(bits.unpack(self.packed, self.neurons))

    def overlaps(self, states: Array) -> Iterator[tuple[slice, Array]]:
        """Runs of the states, each with its exact overlaps with the patterns, padded to whole panels both ways."""
        packed = bits.pack_states(states)
        for part in bits.chunks(len(states), len(self.packed)):
            yield part, bits.products(bits.pattern_panels(packed[part]), self.panels, self.neurons)

    def nearest(self, states: Array) -> tuple[Array, Array]:
        """The number of the nearest pattern to each state, and their overlap. Only an exact negative counts as near."""
        numbers, values = np.empty(len(states), np.int64), np.empty(len(states), np.int64)
        for part, overlaps in self.overlaps(states):
            overlaps = overlaps[: part.stop - part.start, : len(self.packed)]
            rows, best, worst = np.arange(len(overlaps)), overlaps.argmax(axis=1), overlaps.argmin(axis=1)
            inverted = (overlaps[rows, worst] == -self.neurons) & (overlaps[rows, best] < self.neurons)
            numbers[part] = np.where(inverted, worst, best)
            values[part] = overlaps[rows, numbers[part]]
        return numbers, values


class Pairwise(Memory):
    """h = W s - theta, and E = -s W s / 2 + theta s."""

    def __init__(self, packed: Array, couplings: Couplings, thresholds: Array) -> None:
        super().__init__(packed, len(thresholds))
        self.couplings, self.thresholds = couplings, thresholds
        self._blocks: Blocks | None = None

    def fields(self, states: Array) -> Array:
        fields = self.couplings.fields(states)
        if self.thresholds.any():
            fields -= (self.thresholds / self.couplings.gain).astype(np.float32)
        fields *= self.couplings.gain
        return fields

    def energy(self, states: Array) -> Array:
        pairs = -self.couplings.gain / 2 * self.couplings.pairs(states)
        return pairs + np.einsum("ni,i->n", states, self.thresholds) if self.thresholds.any() else pairs

    def sweep(self, states: Array, picks: Array, order: Array, sweeps: int, noise: Array | None = None) -> Array:
        """Update the rows `picks` in place, neuron by neuron. Returns each one's last sweep with a flip, or 0."""
        couplings, none = self.couplings, np.empty((0, 0), np.float32)
        right = none if couplings.right is None else couplings.right
        thresholds = (self.thresholds / couplings.gain).astype(np.float32)
        tolerance = np.float32(TOLERANCE / couplings.gain)
        if noise is None and right.shape[1] >= WIDE:
            with _ARRANGING:
                if self._blocks is None or not np.array_equal(self._blocks.order, order):
                    stable = self.packed if couplings.projects and not thresholds.any() else self.packed[:0]
                    self._blocks = Blocks(couplings, thresholds, tolerance, order, stable)
                blocks = self._blocks
            return blocks.settle(states, picks, sweeps)
        network = kernels.settling.Network(couplings.left, right, couplings.own, thresholds, order, tolerance)
        group, neurons = kernels.settling.GROUP, padded(self.neurons)
        buffers = kernels.settling.Buffers(
            rows=aligned((group, neurons + WIDTH)),  # the spare vector spreads a column over the cache's sets
            spins=aligned((neurons, group)),
            overlaps=aligned((right.shape[1], group)),
            jolts=aligned((0 if noise is None else neurons, group)),
        )
        last = np.empty(len(picks), np.int32)
        jolts = none if noise is None else (noise / couplings.gain).astype(np.float32)
        kernels.settling.settle(network, states, jolts, picks, sweeps, last, buffers)
        return last


class Dense(Memory):
    """h = X^T softmax(X s), and E = -log sum exp(X s)."""

    def fields(self, states: Array) -> Array:
        fields = np.zeros((len(states), 64 * self.packed.shape[1]), np.float32)
        for part, overlaps in self.overlaps(states):
            kernels.blending.blend(overlaps, self.packed, BLEND_WEIGHTS, fields[part])
        return fields[:, : self.neurons]

    def energy(self, states: Array) -> Array:
        energy = np.empty(len(states))
        for part, overlaps in self.overlaps(states):
            overlaps = overlaps[: part.stop - part.start, : len(self.packed)]
            best = overlaps.max(axis=1)
            rows, columns = np.nonzero(overlaps > best[:, None] - 2 * len(BLEND_WEIGHTS))
            energy[part] = -best - np.log(np.bincount(rows, np.exp(overlaps[rows, columns] - best[rows])))
        return energy

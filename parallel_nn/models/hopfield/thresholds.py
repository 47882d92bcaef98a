"""Thresholds other than zero."""

from functools import cached_property

import numpy as np

from parallel_nn.models.hopfield.couplings import Couplings, is_factored
from parallel_nn.models.hopfield.passes import PartialSpec, Pass, Workspace
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array

TILE = 64


class Midpoint(Pass):
    """Thresholds halfway between each neuron's weakest "on" field and its strongest "off" field.

    That maximises the neuron's worst margin over the stored patterns. The margin, half the gap between the two fields,
    is kept too: thresholds that make every pattern strictly stable exist if and only if all margins are positive.
    A neuron that is the same in all patterns gets a threshold beyond the reach of any field.
    """

    @cached_property
    def couplings(self) -> Couplings:
        return self.space.couplings()

    @property
    def _rows(self) -> slice:
        """This rank's neurons among those that the couplings give fields to."""
        space = self.space
        return space.rows if is_factored(space.settings.rule, space.count, space.neurons) else slice(None)

    def partial_spec(self, step: int) -> PartialSpec:
        return (2, self.space.rows.stop - self.space.rows.start), np.float64

    def partial(self, batch: Batch, out: Array, step: int) -> None:
        out[:] = self.least(self.space.tiles(range(self.space.count), TILE, batch))

    def least(self, tiles: list[slice]) -> Array:
        """The least field where a neuron is on, and the least negated field where it is off."""
        least = np.full(self.partial_spec(0)[0], np.inf)
        for tile in tiles:
            x = self.space.bipolar(tile)
            fields, on = self.couplings.fields(x)[:, self._rows], x[:, self.space.rows] > 0
            self.merge(least, np.stack([np.where(on, fields, np.inf), np.where(on, np.inf, -fields)]).min(axis=1))
        return least + 0.0  # leaves no -0, whose sign would depend on the order of merging

    def merge(self, left: Array, right: Array) -> None:
        np.minimum(left, right, out=left)

    def update(self, total: Array, step: int) -> None:
        lowest_on, highest_off, gain = total[0], -total[1], self.couplings.gain
        beyond = self.couplings.reach()[self._rows] * gain + 1
        self.space.weights["thresholds"] = np.clip((lowest_on + highest_off) / 2 * gain, -beyond, beyond)
        self.space.weights["margins"] = np.minimum((lowest_on - highest_off) / 2 * gain, beyond)

    def flops(self) -> float:
        return 2.0 * self.space.neurons * min(2 * self.space.count, self.space.neurons)


def finish_alone(space: Workspace) -> None:
    """Set any midpoint thresholds on the master, for a rule whose last step or final shape no slave can foresee."""
    if space.settings.thresholds == "midpoint":
        midpoint = Midpoint(space)
        midpoint.update(midpoint.least([slice(start, start + TILE) for start in range(0, space.count, TILE)]), 0)


def banded(fields: Array, states: Array) -> Array:
    """The next states by Jana's bands, from integer-scale fields Z (n, N).

    With R = |min Z| + |max Z|, the boundaries are R / 2^v for as long as that is above 2. A field in the band
    R / 2^(k+1) < |Z| <= R / 2^k gives sign(Z) (-1)^k, and one below the last boundary leaves its neuron as it is.
    Source: S. Jana, "Threshold Optimization of Hopfield Neural Network to Gain Higher Success Rate for Image
    Recognition".
    """
    span = np.abs(fields.min(axis=1, keepdims=True)) + np.abs(fields.max(axis=1, keepdims=True))
    band = np.frexp(span / np.maximum(np.abs(fields), 1e-30, dtype=float))[1] - 1
    inside = (np.ldexp(span, -band - 1) > 2) & (fields != 0)
    return np.where(inside, np.where((fields > 0) == (band % 2 == 0), 1, -1), states).astype(np.int8)

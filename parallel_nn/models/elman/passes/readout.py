"""The outputs: for each pattern from the top layer's pooled states, or for each step from its state."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import Terms
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers, matrix
from parallel_nn.models.elman.inputs.feeding import source
from parallel_nn.models.elman.inputs.groups import Group
from parallel_nn.models.elman.passes.layers import NO_COLUMNS, NO_NUMBERS, Layer
from parallel_nn.models.elman.passes.neuron_blocks import Products
from parallel_nn.models.elman.passes.weights import NO_ROWS, ReadoutWeights


class Readout:
    """It has a row of `features`, of `values` and of `tallies` for each answer: a pattern's, or a packed row's."""

    def __init__(self, weights: ReadoutWeights, top: Layer, per_step: bool) -> None:
        self.weights, self._top, self._per_step = weights, top, per_step
        self._capacity = (0, 0)
        self._mask: Floats | None = None

    def fit(self, group: Group) -> None:
        weights, self._group = self.weights, group
        if group.capacity != self._capacity:
            self._capacity, rows = group.capacity, group.capacity[self._per_step]
            pooled = 0 if self._per_step else weights.features
            self._buffers = [matrix(rows, columns) for columns in (weights.place.columns, WIDTH, pooled + 1, pooled)]
            self._buffers[2][:, pooled] = 1  # what the bias multiplies
        answers = group.size if self._per_step else group.count
        self.values, self.tallies, features, self._errors = (buffer[:answers] for buffer in self._buffers)
        """The values are the outputs, and then their errors."""
        self.pooled = NO_ROWS if self._per_step else features
        """What the top layer fills."""
        self._ones = features[:, 0 if self._per_step else weights.features :][:, :1]
        if not self._per_step:
            self._take(features)

    def _take(self, features: Floats) -> None:
        weights, spans = self.weights, self.weights.place.spans
        self._source = source(features)
        self._products: Products = [(features[:, : len(weights.whole)], weights.whole)]
        if self._per_step or not self._top.blocks.single:
            lefts = {role: features[:, span] for role, span in spans.items()} | {"bias": self._ones}
            self._products = [(lefts[role], piece) for role, piece in weights.pieces.items() if len(piece)]

    def read(self, mask: Floats | None) -> None:
        """Take the top layer's states after its dropout. That can as well be applied to the pooled ones."""
        top = self._top
        if self._per_step:
            return self._take(top.outputs(mask)[:, top.own.start :])
        self._mask = None if mask is None else np.tile(mask[:, top.own_columns], len(self.weights.pieces) - 1)
        if self._mask is not None:
            self.pooled[:, : self.weights.features] *= self._mask

    def forward(self) -> None:
        self._top.blocks.sum(self.values, self._products, self._top.number, None)

    def backward(self) -> None:
        """Pass the values' errors into the top layer, and through its steps."""
        top, weights = self._top, self.weights
        errors = top.errors() if self._per_step else self._errors
        kernels.products.product(errors, NO_ROWS, self.values[:, : weights.place.columns], weights.back.values)
        if self._per_step:
            return top.backward()
        if self._mask is not None:
            errors[:, : weights.features] *= self._mask
        for direction in top.directions:
            direction.backward(errors, NO_NUMBERS)

    def sum_lanes(self, flat: Floats, edges: Numbers, learning: bool) -> None:
        """Write the tallies' sums, and if `learning` the weights' part, of a flat gradient.

        `edges` are the lanes' among the group's patterns.
        """
        group, weights = self._group, self.weights
        edges, rows = (group.offsets[edges], group.listed) if self._per_step else (edges, group.counting)
        fixed = Terms(edges, rows, rows, rows), weights.slabs, False
        kernels.dense.gradient(flat[None, -WIDTH:], self._source, 0, NO_COLUMNS, self.tallies, NO_ROWS, *fixed)
        if learning:
            out = weights.place.of(flat)
            kernels.dense.gradient(out, self._source, weights.features, NO_COLUMNS, self.values, NO_ROWS, *fixed)

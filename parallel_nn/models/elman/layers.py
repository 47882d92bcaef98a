"""One hidden layer, and the read-out: their buffers for a group of patterns, and their two passes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned, matrix, padded
from parallel_nn.models.elman.blocks import Blocks
from parallel_nn.models.elman.feeding import Group, Source, scaling_table, source
from parallel_nn.models.elman.layout import Layout, Matrix
from parallel_nn.models.patterns import Array

SLAB_ROWS, SLAB_COLUMNS = 128, 512
_UNITS = ("tanh", "logistic", "relu")
_NO_ROWS = np.zeros((0, WIDTH), np.float32)


def odd_lines(rows: int, columns: int) -> Array:
    """A buffer whose rows fall into every cache set in turn, with a vector to spare at the end of each."""
    return aligned((rows, (padded(columns) // WIDTH + 1 | 1) * WIDTH))


class Weights:
    """A matrix of weights, with the transposed copies that the backward pass needs and room to form its gradient."""

    def __init__(self, place: Matrix, flat: Array, lanes: int, transposes: tuple[bool, bool]) -> None:
        self.place, width = place, padded(place.columns)
        self.inputs, self.contexts, self.bias = place.pieces(flat)
        self._originals = [piece[:, : place.columns] for piece in (self.inputs, self.contexts)]
        pairs = zip(self._originals, transposes, strict=True)
        self.transposed = [
            matrix(place.columns, len(piece)) if wanted and len(piece) else _NO_ROWS for piece, wanted in pairs
        ]
        slab = min(place.rows, max(48, min(SLAB_COLUMNS - 2 * WIDTH, 96_000 // width // 48 * 48)))
        self.left = odd_lines(SLAB_ROWS, slab + 2 * WIDTH)
        self._right = matrix(SLAB_ROWS, width)
        self._stack = matrix(lanes.bit_length() * slab, width).reshape(-1, slab, width)

    def refresh(self) -> None:
        """Follow a change of the weights."""
        for copy, original in zip(self.transposed, self._originals, strict=True):
            if copy.size:
                kernels.products.transpose(copy, original)

    def as_source(self, values: Array) -> Source:
        """Another layer's outputs as this matrix's inputs."""
        return source(values, self._unscaled)

    @cached_property
    def _unscaled(self) -> Array:
        return scaling_table(np.zeros(self.place.inputs), np.ones(self.place.inputs))

    def gradient(self, out: Array, first: int, terms: tuple[Source, Array, Array, tuple[Array, ...]]) -> None:
        extent = first, self.place.inputs, self.place.contexts
        kernels.dense.gradient(out, extent, *terms, self.left, self._right, self._stack)


class Layer:
    def __init__(self, number: int, weights: Weights, layout: Layout, blocks: Blocks, settings: Any) -> None:
        self.number, self.weights, self._blocks = number, weights, blocks
        self.units, self.own = layout.hidden[number], layout.neurons(number)
        self._unit = _UNITS.index(settings.activation)
        self._rest = 0.5 if settings.activation == "logistic" else 0.0
        self._cut = 1 if settings.rule == "elman" else settings.truncate or 0
        self._is_read_whole = number < layout.top
        self._capacity = (0, 0)

    def fit(self, group: Group) -> None:
        """Point the buffers at a group, making them larger if need be."""
        if group.capacity != self._capacity:
            self._capacity = count, size = group.capacity
            self._states, self._sums = odd_lines(count + size, self.units + WIDTH), matrix(size, len(self.own))
            self._carry = matrix(count, len(self.own))
        self._group = group
        self._mask: Array | None = None
        self.outputs = self._states[group.count : group.count + group.size]
        self.errors = self._sums[: group.size]
        """First the summed inputs, then the error from above, and last the deltas."""

    def forward(self, inputs: Source, rows: Array, context: Array | None) -> None:
        group, weights, states = self._group, self.weights, self._states
        self._inputs = inputs
        kernels.dense.project(self.errors, inputs, rows, weights.inputs, weights.bias, weights.left)
        states[: group.count, : self.units] = self._rest if context is None else context[group.order]
        fixed = self.own.start, self._unit, context is None and not self._rest
        advance = kernels.recurrence.forward
        if self._blocks.alone:
            return advance(states, self.errors, weights.contexts, group.step_rows, 0, group.steps, *fixed)
        for step in range(group.steps):
            advance(states, self.errors, weights.contexts, group.step_rows, step, step + 1, *fixed)
            if step + 1 < group.steps or self._is_read_whole:
                self._blocks.complete(self.outputs[group.step(step)], self.number)

    def drop(self, mask: Array, pooled: Sequence[Array] = ()) -> None:
        """Scale each pattern's outputs by its row of the mask, for the layers above only.

        Where these read only `pooled` states, it is enough to scale those.
        """
        self._mask = mask
        self._mask_own(pooled)
        if not pooled:
            hidden = odd_lines(len(self.outputs), self.units + WIDTH)
            np.multiply(self.outputs[:, : self.units], mask[self._group.owners], out=hidden[:, : self.units])
            self.outputs = hidden

    def _mask_own(self, matrices: Sequence[Array], patterns: Array | slice = slice(None)) -> None:
        if self._mask is not None:
            for values in matrices:
                values[:, : len(self.own)] *= self._mask[patterns, self.own.start : self.own.stop]

    def backward(self, of_last: Array = _NO_ROWS, of_mean: Array = _NO_ROWS) -> None:
        """Form the deltas from the pooled errors or, without those, from `errors`."""
        group, transposed = self._group, self.weights.transposed[1]
        if len(of_last):
            self._mask_own((of_last, of_mean))
        else:
            self._mask_own((self.errors,), group.owners)
        arrays = self.errors, self._carry, self._states
        tables, layer = (of_last, of_mean, group.by_pattern, group.step_rows), (self.own.start, self._unit, self._cut)
        if self._blocks.single or not len(transposed):
            return kernels.recurrence.backward(*arrays, transposed, *tables, (0, group.steps), layer)
        for step in reversed(range(group.steps)):
            kernels.recurrence.backward(*arrays, _NO_ROWS, *tables, (step, step + 1), layer)
            if step:
                deltas = self.errors[group.step(step), : len(self.own)]
                self._blocks.sum(self._carry[: len(deltas)], [(deltas, transposed)], self.number, self.number)

    def pass_down(self, errors: Array) -> None:
        """The error of the layer below."""
        terms = [(self.errors[:, : len(self.own)], self.weights.transposed[0])]
        self._blocks.sum(errors, terms, self.number, self.number - 1)

    def gradient(self, out: Array, edges: Array, first: int = 0) -> None:
        """The gradient's rows from `first` on. `edges` are the lanes' among the group's patterns."""
        group = self._group
        rows = group.listed if self.number else group.listed_source
        lists = group.offsets[edges], group.listed, rows, group.listed_before
        self.weights.gradient(out, first, (self._inputs, self._states, self.errors, lists))

    def last_states(self) -> Array:
        group = self._group
        return self._states[group.count + group.listed[group.offsets[1:] - 1], : self.units]


class Readout:
    """The outputs: for each pattern from its last and mean states, or for each step from its state."""

    def __init__(self, weights: Weights, top: Layer, outputs: int, blocks: Blocks, per_step: bool) -> None:
        self.weights, self._top, self._outputs, self._blocks, self._per_step = weights, top, outputs, blocks, per_step
        self._capacity, self.values = (0, 0), _NO_ROWS
        """The values are the outputs, and then their errors."""

    def read(self, group: Group, mask: Array | None) -> None:
        """Take the top layer's states, after its dropout."""
        top = self._top
        if self._per_step and mask is not None:
            top.drop(mask)
        if self._per_step or group.count != len(self.values) or group.capacity != self._capacity:
            self._fit(group)
        if not self._per_step:
            kernels.recurrence.pool(self.last, self.mean, top.outputs, group.by_pattern, group.step_rows, top.own.start)
            if mask is not None:
                top.drop(mask, (self.last, self.mean))

    def forward(self) -> None:
        self._blocks.sum(self.values, self._terms, self._top.number, None)

    def _fit(self, group: Group) -> None:
        top, weights, self._group = self._top, self.weights, group
        if group.capacity != self._capacity:
            self._capacity, rows = group.capacity, group.capacity[self._per_step]
            self._values, self._ones = matrix(rows, weights.place.columns), np.ones((rows, 1), np.float32)
            self._pooled = aligned((4, group.capacity[0], padded(len(top.own)) + WIDTH))[:, :, :-WIDTH]
        self.values = self._values[: group.size if self._per_step else group.count]
        self.last, self.mean, self._of_last, self._of_mean = self._pooled[:, : group.count]
        if self._per_step:
            self.last = self.mean = top.outputs[:, top.own.start :]
        pairs = zip((self.last, self.mean, self._ones), (weights.inputs, weights.contexts, weights.bias), strict=True)
        self._terms = [(left[: len(self.values), : len(right)], right) for left, right in pairs if len(right)]

    def pass_down(self) -> tuple[Array, ...]:
        """The arguments of the top layer's `backward`."""
        pooled = () if self._per_step else (self._of_last, self._of_mean)
        for out, transposed in zip(pooled or (self._top.errors,), self.weights.transposed, strict=False):
            if transposed.size:
                kernels.products.product(out, self.values[:, : self._outputs], transposed, False)
        return pooled

    def gradient(self, out: Array, edges: Array) -> None:
        group = self._group
        edges, rows = (group.offsets[edges], group.listed) if self._per_step else (edges, group.counting)
        terms = self.weights.as_source(self.last), self.mean, self.values, (edges, rows, rows, rows)
        self.weights.gradient(out, 0, terms)

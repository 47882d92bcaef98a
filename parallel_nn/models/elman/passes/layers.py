"""A hidden layer: its buffers for a group of patterns, and its passes forward and back in each direction."""

from typing import NamedTuple

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import ABSENT, CARRIED, SLOT_BUFFERS, Recurrence, Source, Terms, Track
from parallel_nn.kernels.simd.memory import Floats, Numbers, matrix, padded
from parallel_nn.models.elman.inputs.feeding import source
from parallel_nn.models.elman.inputs.groups import Group
from parallel_nn.models.elman.parameters import Parameters
from parallel_nn.models.elman.passes.cells import ACTIVATIONS, CELLS, resting_state
from parallel_nn.models.elman.passes.neuron_blocks import NeuronBlocks
from parallel_nn.models.elman.passes.weights import NO_ROWS, DirectionWeights
from parallel_nn.settings.elman import Resolved

NO_NUMBERS = np.zeros(0, np.int64)
NO_COLUMNS = np.zeros((1, 0), np.float32)


class Inputs(NamedTuple):
    """What a layer reads."""

    source: Source
    rows: Numbers
    """For each packed row, its row of the source."""
    listed: Numbers
    """The same, pattern after pattern and step after step."""


class Context(NamedTuple):
    """What a layer carries from one stretch of some sequences to the next, as (patterns, units)."""

    states: Floats
    memory: Floats | None


class Direction:
    """One direction of a layer. The reverse one keeps its states in its own order of time, the last step first."""

    def __init__(self, layer: "Layer", weights: DirectionWeights, recurrence: Recurrence, is_reverse: bool) -> None:
        self._number, self._units, self._cell = layer.number, layer.units, layer.cell
        self._blocks, self._rest, self._is_read_whole = layer.blocks, layer.rest, layer.is_read_whole
        self.weights, self._recurrence, self.is_reverse = weights, recurrence, is_reverse
        self._width = padded(recurrence.units)
        self._capacity = (0, 0)

    def fit(self, group: Group) -> None:
        """Point the buffers at a group, making them larger if need be."""
        cell, self._group = self._cell, group
        if group.capacity != self._capacity:
            self._capacity = count, size = group.capacity
            widest = max(cell.gates * self._width, padded(self._units))
            self.track = Track(
                states=matrix(count + size, self._units),
                gates=matrix(size, (cell.gates + cell.has_recurrent_bias) * self._width),
                memory=matrix((count + size) * cell.has_memory, self._units),
                by_slot=matrix(SLOT_BUFFERS * count, widest).reshape(SLOT_BUFFERS, count, widest),
            )
            self._context = self.track.states[:, : self.weights.place.heights["recurrent"]]
            self._resting_rows = 0
        self.states = self.track.states[group.count : group.count + group.size]
        self._gates = self.track.gates[: group.size, : cell.gates * self._width]

    def forward(self, inputs: Inputs, features: Floats, context: Context | None) -> None:
        group, weights = self._group, self.weights
        if self.is_reverse:
            rows = inputs.rows[group.mirror]
            inputs = Inputs(inputs.source, rows, rows[group.listed])
        self._inputs = inputs
        kernels.dense.project(
            self._gates, weights.bias, inputs.source, inputs.rows, weights.inputs.values, weights.slab, weights.rounded
        )
        self._start_from(context)
        fixed = self._recurrence, self.track, group.packing, weights.recurrent.values, weights.recurrent_bias, features
        blank = context is None and not self._rest
        if self._blocks.alone:
            return kernels.recurrence.forward(*fixed, 0, group.steps, blank, weights.rounded)
        for step in range(group.steps):
            kernels.recurrence.forward(*fixed, step, step + 1, blank, weights.rounded)
            if step + 1 < group.steps or self._is_read_whole:
                self._blocks.complete(self.states[group.step(step)], self._number)

    def _start_from(self, context: Context | None) -> None:
        """Fill the first rows of the states, unless they still rest from the last group."""
        group, track = self._group, self.track
        if context is None and self._resting_rows == group.count:
            return
        self._resting_rows = group.count if context is None else 0
        order = group.packing.order
        track.states[: group.count, : self._units] = self._rest if context is None else context.states[order]
        if self._cell.has_memory:
            track.memory[: group.count, : self._units] = (
                context.memory[order] if context and context.memory is not None else 0
            )

    def last_context(self) -> Context:
        group, track = self._group, self.track
        rows = group.count + group.listed[group.offsets[1:] - 1]
        return Context(
            track.states[rows, : self._units], track.memory[rows, : self._units] if len(track.memory) else None
        )

    def backward(self, errors: Floats, rows: Numbers) -> None:
        """Form the deltas from the features' errors or, given their `rows`, from those of each step's state."""
        group, transposed = self._group, self.weights.recurrent_back.values
        fixed = self._recurrence, self.track, group.packing
        if self._blocks.single or not len(transposed):
            rounded = self.weights.rounds_errors
            return kernels.recurrence.backward(*fixed, transposed, errors, rows, 0, group.steps, rounded)
        for step in reversed(range(group.steps)):
            kernels.recurrence.backward(*fixed, NO_ROWS, errors, rows, step, step + 1, False)
            if step:
                deltas = self._gates[group.step(step), : len(transposed)]
                carried = self.track.by_slot[CARRIED, : len(deltas), : self._width]
                self._blocks.sum(carried, [(deltas, transposed)], self._number, self._number)

    def pass_down(self, errors: Floats) -> None:
        """Write the errors of the layer below, or in the reverse direction add to them."""
        group, weights = self._group, self.weights
        transposed = weights.inputs_back.values
        if not self._blocks.single:
            products = [(self._gates[:, : len(transposed)], transposed)]
            return self._blocks.sum(errors, products, self._number, self._number - 1)
        start, rows = (errors, group.mirror) if self.is_reverse else (NO_ROWS, group.counting)
        kernels.dense.project(errors, start, source(self._gates), rows, transposed, weights.slab, weights.rounds_errors)

    def gradient(self, flat: Floats, edges: Numbers) -> None:
        """Write this direction's part of a flat gradient. `edges` are the lanes' among the listed rows."""
        group, weights, place = self._group, self.weights, self.weights.place
        terms = Terms(edges, group.listed, self._inputs.listed, group.listed_context)
        out, inputs, room = place.of(flat), place.heights["input"], (terms, weights.slabs, weights.rounded)
        if not self._cell.has_recurrent_bias:
            return kernels.dense.gradient(out, self._inputs.source, inputs, self._context, self._gates, NO_ROWS, *room)
        # The last gate has other deltas for its context than for its inputs. They lie after all gates.
        kernels.dense.gradient(out[: inputs + 1], self._inputs.source, inputs, NO_COLUMNS, self._gates, NO_ROWS, *room)
        early, last = self._gates[:, : -self._width], self.track.gates[:, -self._width :]
        kernels.dense.gradient(out[inputs + 1 :], self._inputs.source, 0, self._context, early, last, *room)


class Layer:
    """Its outputs are its directions' states side by side, in the order of time, after dropout."""

    def __init__(
        self,
        number: int,
        weights: list[DirectionWeights],
        settings: Resolved,
        parameters: Parameters,
        blocks: NeuronBlocks,
        pools: dict[str, slice],
    ) -> None:
        """`pools` says where the read-out wants what among its features; it is empty if nothing is pooled here."""
        self.number, self.blocks, self.cell = number, blocks, CELLS[settings.cell]
        self.units, self.own = settings.hidden[number], parameters.neurons(number)
        self.rest, self.is_read_whole = resting_state(settings.activation), number < parameters.top
        self.width = len(weights) * self.units
        self.own_columns = slice(self.own.start, self.own.start + len(weights) * len(self.own))
        """This rank's outputs. Only a layer of one direction is ever split."""
        cut = 1 if settings.rule == "elman" else settings.truncate or 0
        fixed = self.cell.kernel, ACTIVATIONS[settings.activation], len(self.own), self.own.start, cut
        self.directions = []
        for side, each in enumerate(weights):
            last, mean, most = (
                pools[pool].start + side * self.units if pool in pools else ABSENT for pool in ("last", "mean", "max")
            )
            self.directions.append(Direction(self, each, Recurrence(*fixed, last, mean, most), side > 0))
        self._joined = self._errors = NO_ROWS
        self._mask: Floats | None = None

    def fit(self, group: Group) -> None:
        self._group = group
        for direction in self.directions:
            direction.fit(group)

    def outputs(self, mask: Floats | None) -> Floats:
        """(packed rows, width), with each pattern's rows scaled by its row of the mask."""
        group, self._mask = self._group, mask
        if mask is None and len(self.directions) == 1:
            return self.directions[0].states
        if len(self._joined) < group.size:
            self._joined = matrix(group.capacity[1], self.width)
        joined = self._joined[: group.size]
        for side, direction in enumerate(self.directions):
            rows = group.mirror if direction.is_reverse else slice(None)
            joined[:, side * self.units : (side + 1) * self.units] = direction.states[rows, : self.units]
        if mask is not None:
            joined[:, : self.width] *= mask[group.owners]
        return joined

    def errors(self) -> Floats:
        """Room for the errors of this rank's outputs, which whoever read them fills before `backward`."""
        group, columns = self._group, self.own_columns
        if len(self._errors) < group.size:
            self._errors = matrix(group.capacity[1], columns.stop - columns.start)
        return self._errors[: group.size]

    def backward(self) -> None:
        group, errors, columns = self._group, self.errors(), self.own_columns
        if self._mask is not None:
            errors[:, : columns.stop - columns.start] *= self._mask[group.owners, columns]
        for side, direction in enumerate(self.directions):
            direction.backward(errors[:, side * self.units :], group.mirror if direction.is_reverse else group.counting)

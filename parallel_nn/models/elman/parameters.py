"""The table of parameters: which a rank holds, how they are sharded, and where they lie in its one flat buffer."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from parallel_nn.kernels.simd.memory import WIDTH, Floats, aligned, padded, pitch
from parallel_nn.models.elman.inputs.shapes import fed_shape
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.elman import ElmanSettings, Resolved

POOLS = {
    "last": ("last",),
    "mean": ("mean",),
    "max": ("max",),
    "both": ("last", "mean"),
    "all": ("last", "mean", "max"),
}
"""What each read-out takes of the top layer's states."""
BIASES = ("bias", "recurrent_bias")


def learns_context(settings: ElmanSettings[Any], problem: Problem) -> bool:
    """With one step and a context of zeros, Elman's recurrent weights get no gradient, so training leaves them out."""
    return fed_shape(settings, problem).steps > 1 or settings.activation == "logistic" or settings.cell != "elman"


def layer_sizes(settings: ElmanSettings[Any], problem: Problem) -> list[tuple[int, int]]:
    """Each layer's inputs, and its units in one direction."""
    widths = [units * (1 + settings.bidirectional) for units in settings.hidden]
    return list(zip([fed_shape(settings, problem).inputs, *widths], settings.hidden, strict=False))


def weight_count(settings: ElmanSettings[Any], problem: Problem) -> int:
    directions, gates = 1 + settings.bidirectional, CELLS[settings.cell].gates
    layers = sum(units * (inputs + units + 1) for inputs, units in layer_sizes(settings, problem))
    features = directions * settings.hidden[-1] * len(POOLS[settings.readout])
    return directions * gates * layers + (features + 1) * (problem.outputs or problem.classes)


def direction_names(settings: Resolved, layer: int) -> list[str]:
    """How the names of a layer's parameters end, for each direction."""
    return [f"{layer}", f"{layer}_reverse"][: 1 + settings.bidirectional]


@dataclass(frozen=True)
class Matrix:
    """All weights into some units, in one piece of the flat buffer. Each gate's columns start on a whole vector."""

    start: int
    heights: dict[str, int]
    """The rows of each role, from the top: such as "input", "recurrent" and "bias"."""
    units: int
    gates: int = 1

    @cached_property
    def spans(self) -> dict[str, slice]:
        ends = accumulate(self.heights.values())
        return {role: slice(end - height, end) for (role, height), end in zip(self.heights.items(), ends, strict=True)}

    @cached_property
    def rows(self) -> int:
        return sum(self.heights.values())

    @cached_property
    def columns(self) -> int:
        """Without the padding after the last gate."""
        return (self.gates - 1) * padded(self.units) + self.units

    @cached_property
    def end(self) -> int:
        return self.start + self.rows * pitch(self.columns)

    @cached_property
    def _extents(self) -> tuple[tuple[int, int], int]:
        return (self.rows, pitch(self.columns)), padded(self.columns)

    def of(self, flat: Floats) -> Floats:
        """The matrix in a flat buffer, with its columns padded to whole vectors."""
        shape, width = self._extents
        return flat[self.start : self.end].reshape(shape)[:, :width]

    def piece(self, flat: Floats, role: str) -> Floats:
        """The rows of one role; none if the matrix lacks it."""
        return self.of(flat)[self.spans.get(role, slice(0))]


@dataclass(frozen=True)
class Parameter:
    """One named array of the run file."""

    shape: tuple[int, ...]
    """Over all ranks."""
    shard_axis: int | None
    """The axis along which neuron blocks divide it."""
    shard: range
    """This rank's neurons."""
    matrix: Matrix | None
    """None on a rank that does not hold it."""
    role: str

    @property
    def is_learned(self) -> bool:
        return self.matrix is not None and self.matrix.heights[self.role] > 0

    def region(self) -> tuple[slice, ...] | None:
        if self.matrix is None:
            return None
        if self.shard_axis is None:
            return ()
        return (*[slice(None)] * self.shard_axis, slice(self.shard.start, self.shard.stop))

    def view(self, flat: Floats) -> Floats:
        """This rank's region of it in a flat buffer, without padding."""
        assert self.matrix
        piece, gates = self.matrix.piece(flat, self.role), self.matrix.gates
        values = (piece.reshape(len(piece), gates, -1) if gates > 1 else piece)[..., : self.matrix.units]
        return values[0] if self.role in BIASES else values


class Parameters:
    """The weights of a run of parts: of some layers, or of some blocks of neurons in every layer.

    A neuron brings its incoming weights and, in the top layer, those to the outputs. The read-out's bias lies with the
    first block. A gradient is a flat buffer too, followed by a vector for the batch's tallies.
    """

    def __init__(self, settings: Resolved, problem: Problem, parts: range | None = None, learning: bool = True) -> None:
        """Without `parts`, the whole network."""
        by_layers = settings.partition == "layers"
        self.hidden, self.top = settings.hidden, len(settings.hidden) - 1
        self.outputs, self.directions = problem.outputs or problem.classes, 1 + settings.bidirectional
        self.block_count = settings.blocks
        self.blocks = range(settings.blocks) if by_layers or parts is None else parts
        self.size = 0
        self.layers: dict[int, list[Matrix]] = {}
        """For each layer that this rank holds, a matrix for each direction."""
        self.readout: Matrix | None = None
        self.table: dict[str, Parameter] = {}

        held = parts if by_layers and parts is not None else range(len(self.hidden))
        has_context = not learning or learns_context(settings, problem)
        for layer, (below, _) in enumerate(layer_sizes(settings, problem)):
            for name in direction_names(settings, layer):
                self._add_direction(settings, layer, name, below, has_context, layer in held)
        self._add_readout(POOLS[settings.readout], self.top in held)

    def _add_direction(self, settings: Resolved, layer: int, name: str, below: int, context: bool, held: bool) -> None:
        cell, units, own = CELLS[settings.cell], self.hidden[layer], self.neurons(layer)
        heights = {"input": below, "recurrent": units, "bias": 1}
        if cell.has_recurrent_bias:  # each bias follows the weights with which it shares its deltas
            heights = {"input": below, "bias": 1, "recurrent": units, "recurrent_bias": 1}
        matrix = None
        if held:
            matrix = Matrix(self.size, heights | {"recurrent": units * context}, len(own), cell.gates)
            self.layers.setdefault(layer, []).append(matrix)
            self.size = matrix.end
        columns = (cell.gates, units) if cell.gates > 1 else (units,)
        for role, height in heights.items():
            shape = columns if role in BIASES else (height, *columns)
            self.table[f"{role}_{name}"] = Parameter(shape, len(shape) - 1, own, matrix, role)

    def _add_readout(self, pools: tuple[str, ...], held: bool) -> None:
        own = self.neurons(self.top)
        has_bias, features = held and 0 in self.blocks, self.directions * self.hidden[-1]
        if held:
            heights = dict.fromkeys(pools, self.directions * len(own)) | {"bias": int(has_bias)}
            self.readout = Matrix(self.size, heights, self.outputs)
            self.size = self.readout.end
        axis = 0 if self.block_count > 1 else None
        for pool in pools:
            self.table[f"readout_{pool}"] = Parameter((features, self.outputs), axis, own, self.readout, pool)
        self.table["readout_bias"] = Parameter((self.outputs,), None, own, self.readout if has_bias else None, "bias")

    @property
    def gradient_size(self) -> int:
        return self.size + WIDTH

    def neurons(self, layer: int, blocks: range | None = None) -> range:
        """The neurons of some blocks; by default, of this rank's."""
        blocks, units = blocks or self.blocks, self.hidden[layer]
        return range(units * blocks.start // self.block_count, units * blocks.stop // self.block_count)

    def block_columns(self, layer: int) -> list[slice]:
        """Where each of this rank's blocks lies among its own neurons."""
        first, blocks = self.neurons(layer).start, (self.neurons(layer, range(b, b + 1)) for b in self.blocks)
        return [slice(block.start - first, block.stop - first) for block in blocks]

    def named(self, flat: Floats) -> Arrays:
        """Views of a flat buffer under the names of the stored weights."""
        return {name: parameter.view(flat) for name, parameter in self.table.items() if parameter.is_learned}

    def flattened(self, arrays: Arrays, prefix: str = "") -> Floats:
        """A flat buffer with the arrays whose names are the prefix and a parameter's; zero where there is none."""
        flat = aligned((self.size,))
        for name, view in self.named(flat).items():
            if prefix + name in arrays:
                view[...] = arrays[prefix + name]
        return flat

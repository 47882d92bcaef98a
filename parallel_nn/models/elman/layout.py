"""Which weights a rank holds, and where they lie in its one flat buffer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from parallel_nn.kernels.simd.memory import padded, pitch
from parallel_nn.models.elman.feeding import fed_shape
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays

TALLIES = 3
"""Columns after the outputs, which `kernels.recurrent.losses` fills."""


def learns_context(settings: Any, problem: Problem) -> bool:
    """With one step and a context of zeros, the recurrent weights get no gradient, so training leaves them out."""
    return fed_shape(problem, settings.feed)[0] > 1 or settings.activation == "logistic"


@dataclass(frozen=True)
class Matrix:
    """Weights into some units: a row for each input, then one for each context unit, then maybe the bias."""

    start: int
    inputs: int
    contexts: int
    has_bias: bool
    columns: int

    @cached_property
    def rows(self) -> int:
        return self.inputs + self.contexts + self.has_bias

    @cached_property
    def end(self) -> int:
        return self.start + self.rows * pitch(self.columns)

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return self.rows, pitch(self.columns)

    @cached_property
    def _width(self) -> int:
        return padded(self.columns)

    def of(self, flat: Array) -> Array:
        """The matrix in a flat buffer, with its columns padded to whole vectors."""
        return flat[self.start : self.end].reshape(self._shape)[:, : self._width]

    def pieces(self, flat: Array) -> tuple[Array, Array, Array]:
        matrix, contexts_end = self.of(flat), self.inputs + self.contexts
        return matrix[: self.inputs], matrix[self.inputs : contexts_end], matrix[contexts_end:]


class Layout:
    """The weights of a run of parts: of some layers, or of some blocks of neurons in every layer.

    A neuron brings its incoming weights and, in the top layer, those to the outputs. The read-out is a matrix whose
    inputs are the last state and whose context is the mean state. Its bias lies with the first block.
    """

    def __init__(self, settings: Any, problem: Problem, parts: range, learning: bool = True) -> None:
        self.hidden, self.outputs = settings.hidden, problem.outputs or problem.classes
        by_layers = settings.partition == "layers"
        self.block_count, self.blocks = settings.blocks, range(1) if by_layers else parts
        self.layers: dict[int, Matrix] = {}
        self.size, below = 0, (fed_shape(problem, settings.feed)[1], *self.hidden)
        for layer in parts if by_layers else range(len(self.hidden)):
            contexts = self.hidden[layer] if not learning or learns_context(settings, problem) else 0
            self.layers[layer] = Matrix(self.size, below[layer], contexts, True, len(self.neurons(layer)))
            self.size = self.layers[layer].end
        self.top, self.readout = len(self.hidden) - 1, None
        if self.top in self.layers:
            own = len(self.neurons(self.top))
            last, mean = own * (settings.readout != "mean"), own * (settings.readout != "last")
            self.readout = Matrix(self.size, last, mean, 0 in self.blocks, self.outputs + TALLIES)
            self.size = self.readout.end

    def neurons(self, layer: int, blocks: range | None = None) -> range:
        """The neurons of some blocks; by default, of this rank's."""
        blocks, units = blocks or self.blocks, self.hidden[layer]
        return range(units * blocks.start // self.block_count, units * blocks.stop // self.block_count)

    def block_columns(self, layer: int) -> list[slice]:
        """Where each of this rank's blocks lies among its own neurons."""
        first, blocks = self.neurons(layer).start, (self.neurons(layer, range(b, b + 1)) for b in self.blocks)
        return [slice(block.start - first, block.stop - first) for block in blocks]

    def named(self, flat: Array) -> Arrays:
        """Views of a flat buffer, without padding, under the names of the stored weights."""
        views: Arrays = {}
        for layer, matrix in self.layers.items():
            inputs, recurrent, bias = (piece[:, : matrix.columns] for piece in matrix.pieces(flat))
            views |= {f"input_{layer}": inputs, f"bias_{layer}": bias[0]}
            views |= {f"recurrent_{layer}": recurrent} if matrix.contexts else {}
        if self.readout:
            last, mean, bias = (piece[:, : self.outputs] for piece in self.readout.pieces(flat))
            pieces = {"readout_last": last, "readout_mean": mean, "readout_bias": bias[0] if len(bias) else bias}
            views |= {name: piece for name, piece in pieces.items() if piece.size}
        return views

    def region(self, name: str) -> tuple[slice, ...] | None:
        """This rank's region of a stored array, or None; all of any array that is not one of the matrices."""
        kind, _, suffix = name.rpartition("_")
        if kind == "readout" and suffix == "bias":
            return () if self.readout and self.readout.has_bias else None
        if kind != "readout" and not suffix.isdigit():
            return ()
        layer = self.top if kind == "readout" else int(suffix)
        if layer not in self.layers:
            return None
        own = slice(self.neurons(layer).start, self.neurons(layer).stop)
        return (own,) if kind in ("readout", "bias") else (slice(None), own)

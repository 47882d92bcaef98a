"""A matrix of weights in the forms that the products take, and the room in which those products work."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import Slabs
from parallel_nn.kernels.simd.memory import WIDTH, Floats, matrix, padded
from parallel_nn.models.elman.parameters import Matrix

NO_ROWS = np.zeros((0, WIDTH), np.float32)

SLAB_TERMS = 128
"""Rows of inputs that are converted at once. In bfloat16 twice as many take the same room."""
SLAB_INPUTS = 480
"""Columns of inputs that are converted at once. With SLAB_TERMS, a quarter of a second-level cache of 1 MB."""
PIECE_ROWS, PIECE_COLUMNS = 624, 512
"""The piece of a gradient that is finished for all lanes at once. Each piece gathers its operands anew, so it is as
large as a layer of 512 units. Its rows are a multiple of a vector's width and of the tiles' heights."""


def input_slab(inputs: int) -> Floats:
    """Room for `kernels.dense.project` to convert inputs in."""
    return matrix(SLAB_TERMS, min(inputs, SLAB_INPUTS) + 2 * WIDTH)


def gradient_slabs(place: Matrix, lanes: int, rounded: bool) -> Slabs:
    """Room for `kernels.dense.gradient` to sum that many lanes in."""
    wide, terms, depth = min(padded(place.columns), PIECE_COLUMNS), SLAB_TERMS << rounded, lanes.bit_length()
    tall = max(1, min(place.rows, PIECE_ROWS))
    stack = matrix(depth * tall, wide).reshape(depth, tall, wide)
    return Slabs(matrix(terms, tall + 2 * WIDTH), matrix(terms, wide), stack)


class Operand:
    """Some rows of weights as a product's right operand: maybe transposed, and maybe rounded to bfloat16.

    `values` is the weights themselves if it is neither, and otherwise a copy that `refresh` keeps up with them.
    """

    def __init__(self, weights: Floats, columns: int, *, transposed: bool = False, rounded: bool = False) -> None:
        self._transposed, self._rounded = transposed, rounded
        self._weights = weights[:, :columns] if transposed else weights
        self.is_copy = len(weights) > 0 and (transposed or rounded)
        self.values = weights if len(weights) else NO_ROWS
        if self.is_copy:
            rows, width = self._weights.shape[:: -1 if transposed else 1]
            self.values = matrix(rows + 1, width)[:rows]  # the last row may need another to pair with

    def refresh(self) -> None:
        if self._transposed:
            kernels.products.transpose(self.values, self._weights)
        if self._rounded:
            kernels.products.round_right(self.values, self.values if self._transposed else self._weights)


class DirectionWeights:
    """The weights of a layer in one direction. `lanes` is the most that a group will have, or 0 when predicting."""

    def __init__(
        self,
        place: Matrix,
        flat: Floats,
        lanes: int,
        *,
        rounded: bool,
        passes_down: bool,
        passes_back: bool,
        whole: bool,
    ) -> None:
        """Errors pass down to the layer below, and back through time. Sums over blocks, unless the layer is `whole`,
        stay in float32."""
        self.place, self.rounded, self.rounds_errors = place, rounded, rounded and whole
        into, around = place.piece(flat, "input"), place.piece(flat, "recurrent")
        self.inputs, self.recurrent = (Operand(piece, place.columns, rounded=rounded) for piece in (into, around))
        self.inputs_back, self.recurrent_back = (
            Operand(piece if wanted else NO_ROWS, place.columns, transposed=True, rounded=self.rounds_errors)
            for piece, wanted in ((into, passes_down), (around, passes_back))
        )
        self._copies = [
            each for each in (self.inputs, self.recurrent, self.inputs_back, self.recurrent_back) if each.is_copy
        ]
        self.bias, self.recurrent_bias = place.piece(flat, "bias"), place.piece(flat, "recurrent_bias")
        self.slab = input_slab(max(len(into), place.columns * passes_down))
        if lanes:
            self.slabs = gradient_slabs(place, lanes, rounded)

    def refresh(self) -> None:
        """Follow a change of the weights."""
        for operand in self._copies:
            operand.refresh()


class ReadoutWeights:
    """The weights from the top layer's features to the outputs. They are few, and always stay in float32."""

    def __init__(self, place: Matrix, flat: Floats, lanes: int) -> None:
        self.place, self.whole = place, place.of(flat)
        self.features = place.rows - place.heights["bias"]
        self.pieces = {role: place.piece(flat, role) for role in place.heights}
        if lanes:
            self.back = Operand(self.whole[: self.features], place.columns, transposed=True)
            self.slabs = gradient_slabs(place, lanes, False)

    def refresh(self) -> None:
        self.back.refresh()

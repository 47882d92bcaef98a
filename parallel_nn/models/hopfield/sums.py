"""The rules that need only exact integer sums: Hebb's, the centred and the projection rule."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned, matrix, padded, pitch
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import is_factored, zero_diagonal
from parallel_nn.models.hopfield.passes import PartialSpec, Pass, Workspace
from parallel_nn.models.hopfield.thresholds import finish_alone
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array
from parallel_nn.models.solving import BLOCK, block_factor, cholesky, inverse_lower
from parallel_nn.resources import threads

SLAB_BYTES = 2**23
LARGE_BASIS = 2**17
"""Values from which a basis is found in float32, if the patterns are far from dependent."""
LEAST_PIVOT = 0.02
"""Far from dependent means that the earlier patterns leave this share of each one unexplained."""
STRIP = 128
"""Neurons whose part of the basis stays in the second-level cache while it is found."""


def sum_type(patterns: int) -> np.dtype:
    return np.dtype(np.int16 if patterns < 2**15 else np.int32)


class Sums(Pass):
    """S = zd(X^T X), a slab of rows a step.

    A rank that holds all rows forms only what lies on and above the diagonal, which halves the work and the messages.
    """

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.height = max(WIDTH, SLAB_BYTES // (4 * space.neurons) // WIDTH * WIDTH)
        self.steps = -(-space.neurons // self.height)
        self.whole = space.rows == slice(0, space.neurons)
        self.panels: tuple[range, Array] | None = None

    @property
    def matrix(self) -> Array:
        space = self.space
        shape = (space.rows.stop - space.rows.start, space.neurons)
        return space.array("matrix", shape, sum_type(space.count), kept=space.settings.rule != "projection")

    def _slab(self, step: int) -> tuple[range, int]:
        """The step's rows, and its first column."""
        rows = range(self.space.neurons)[self.space.rows][step * self.height : (step + 1) * self.height]
        return rows, rows.start if self.whole else 0

    def partial_spec(self, step: int) -> PartialSpec:
        rows, column = self._slab(step)
        return (padded(len(rows)), pitch(self.space.neurons - column)), np.int32

    def partial(self, batch: Batch, out: Array, step: int) -> None:
        if self.panels is None or self.panels[0] != batch.lanes:
            share = self.space.share
            packed = share[1] if share and share[0] == batch.lanes else bits.pack(batch.patterns)[0]
            self.panels = batch.lanes, bits.neuron_panels(packed)
        panels = self.panels[1][: padded(self.space.neurons) // WIDTH]
        rows, column = self._slab(step)
        left = panels[rows.start // WIDTH :][: len(out) // WIDTH]
        bits.products(left, panels[column // WIDTH :], len(batch.picks), out, upper=self.whole)

    def update(self, total: Array, step: int) -> None:
        space, (rows, column) = self.space, self._slab(step)
        if self.whole:
            mirror = kernels.bits.mirror_int16 if self.matrix.dtype == np.int16 else kernels.bits.mirror_int32
            mirror(total, self.matrix, column)
        else:
            slab = self.matrix[step * self.height :][: len(rows)]
            slab[:] = total[: len(rows), : space.neurons]
            zero_diagonal(slab[:, rows.start :])
        if step == self.steps - 1:
            self._finish()

    def _finish(self) -> None:
        space = self.space
        if space.settings.rule == "centred":
            parts = bits.chunks(space.count, space.neurons)
            self._totals()[:] = sum(space.bipolar(part).sum(axis=0, dtype=np.int64) for part in parts)
        if space.settings.rule == "projection":
            vectors, _ = _spectrum(space.progress.pop("matrix") + space.count * np.eye(space.neurons))
            space.weights["basis"] = np.ascontiguousarray(vectors.T, np.float32)
            finish_alone(space)

    def _totals(self) -> Array:
        return self.space.array("totals", (self.space.neurons,), np.int64)

    def shared(self, step: int) -> list[Array]:
        space, rule = self.space, self.space.settings.rule
        if step < self.steps - 1 or space.settings.thresholds != "midpoint" or rule == "projection":
            return []
        matrix = [] if is_factored(rule, space.count, space.neurons) else [self.matrix]
        return [*matrix, self._totals()] if rule == "centred" else matrix

    def flops(self) -> float:
        return self.space.neurons**2 / (16 if self.space.settings.partition == "patterns" else 8)


class Gram(Pass):
    """The projection rule for P <= N: from the exact Gram matrix G = X X^T, the basis Q = A X with A G A^T = I."""

    def partial_spec(self, step: int) -> PartialSpec:
        return (padded(self.space.count),) * 2, np.int32

    def partial(self, batch: Batch, out: Array, step: int) -> None:
        panels = bits.pattern_panels(self.space.packed)
        out[:] = 0

        def lower_tiles(tile: slice) -> None:
            bits.products(panels[tile], panels[: tile.stop], self.space.neurons, out[WIDTH * tile.start :])

        threads.each(lower_tiles, self.space.tiles(range(len(panels)), 4, batch))

    def update(self, total: Array, step: int) -> None:
        space, lower = self.space, total[: self.space.count, : self.space.count]
        roomy = space.count * space.neurons >= LARGE_BASIS and 2 * space.count <= space.neurons
        if roomy and (factor := block_factor(lower, LEAST_PIVOT)) is not None:
            space.weights["basis"] = _basis_by_substitution(factor, space.packed, space.neurons)
        else:
            whitening, x = _whitening((np.tril(lower) + np.tril(lower, -1).T).astype(float)), space.bipolar(slice(None))
            basis = space.weights["basis"] = np.empty((len(whitening), space.neurons), np.float32)
            for neurons in bits.chunks(space.neurons, space.count):
                basis[:, neurons] = whitening @ x[:, neurons].astype(float)
        finish_alone(space)

    def flops(self) -> float:
        return self.space.count * self.space.neurons / 8


def _basis_by_substitution(factor: Array, packed: Array, neurons: int) -> Array:
    """Q = L^-1 X, a block of rows after another: Q_b = L_bb^-1 (X_b - L_b,<b Q_<b)."""
    count = len(packed)
    blocks = [slice(start, min(start + BLOCK, count)) for start in range(0, count, BLOCK)]
    earlier = [np.negative(factor[own, : own.start], dtype=np.float32) for own in blocks]
    corners = [factor[own, own].astype(np.float32) for own in blocks]
    basis = np.empty((count, neurons), np.float32)

    def find_strip(first: int) -> None:
        width = min(STRIP, neurons - first)
        strip, rest = matrix(count, width), aligned((BLOCK, padded(width)))
        strip[:, :width] = bits.unpack(packed[:, first // 64 : (first + STRIP) // 64], width)
        for own, before, corner in zip(blocks, earlier, corners, strict=True):
            kernels.products.product(rest[: len(corner)], strip[own], before, strip[: own.start])
            kernels.products.product(strip[own], strip[:0], corner, rest[: len(corner)])
        basis[:, first : first + width] = strip[:, :width]

    threads.each(find_strip, range(0, neurons, STRIP))
    return basis


def _whitening(gram: Array) -> Array:
    """The inverse of Cholesky's factor is several times quicker than the spectrum, but needs independent patterns."""
    if (factor := cholesky(gram)) is not None:
        inverse = inverse_lower(factor)
        if np.square(inverse).sum() * gram.trace() < 1e10:  # a bound on the condition number
            return inverse
    vectors, values = _spectrum(gram)
    return (vectors / np.sqrt(values)).T


def _spectrum(symmetric: Array) -> tuple[Array, Array]:
    """The eigenvectors (columns) and eigenvalues that are more than rounding; dependent patterns add none."""
    values, vectors = np.linalg.eigh(symmetric)
    independent = np.count_nonzero(values > values[-1] * len(values) * np.finfo(float).eps * 4)
    return vectors[:, -independent:], values[-independent:]

"""The rules that need only exact integer sums: Hebb's, the centred and the projection rule."""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, padded, pitch
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import is_factored, zero_diagonal
from parallel_nn.models.hopfield.passes import PartialSpec, Pass, Workspace
from parallel_nn.models.hopfield.thresholds import finish_alone
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array
from parallel_nn.models.solving import cholesky, inverse_lower

SLAB_BYTES = 2**23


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
        for tile in self.space.tiles(range(len(panels)), 1, batch):
            bits.products(panels[tile], panels, self.space.neurons, out[WIDTH * tile.start :])

    def update(self, total: Array, step: int) -> None:
        space = self.space
        whitening, x = _whitening(total[: space.count, : space.count].astype(float)), space.bipolar(slice(None))
        basis = space.weights["basis"] = np.empty((len(whitening), space.neurons), np.float32)
        for neurons in bits.chunks(space.neurons, space.count):
            basis[:, neurons] = whitening @ x[:, neurons].astype(float)
        finish_alone(space)

    def flops(self) -> float:
        return self.space.count * self.space.neurons / 8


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

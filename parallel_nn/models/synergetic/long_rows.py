"""Products of a few long vectors, in fixed runs of their columns that threads can share."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned, odd_pitch
from parallel_nn.models.patterns import Array
from parallel_nn.resources import threads

LEAST_COLUMNS, MOST_COLUMNS = 1536, 2**15
"""In a run: so many that adding up the runs costs little, and so few that products of bytes fit an int32."""
USUAL_RUNS, STRIP = 16, 448
EXACT_COLUMNS = 512
"""255 x 128 times this is under 2^24, up to which float32 holds every whole number."""


class LongRows:
    """The rows of a matrix X, which are in float64, or else whole vectors of float32."""

    def __init__(self, x: Array) -> None:
        self._x, columns = x, x.shape[1]
        count = min(USUAL_RUNS, 1 << max(1, columns // LEAST_COLUMNS).bit_length() - 1)  # which threads share evenly
        vectors, count = -(-columns // WIDTH), max(count, -(-columns // MOST_COLUMNS))
        self._runs = [slice(*ends) for ends in pairwise(WIDTH * (vectors * run // count) for run in range(count + 1))]

    def gram(self, rows: slice) -> Array:
        """Some rows of X X^T, up to the last one's diagonal. What lies above the diagonal may be missing."""
        first, *others = threads.each(lambda run: self._products(self._x[: rows.stop, run], rows.start), self._runs)
        return sum(others, start=first)

    def combinations(self, coefficients: Array) -> Array:
        """coefficients X, for X in float64."""
        out = np.empty((len(coefficients), self._x.shape[1]))
        threads.each(lambda run: np.matmul(coefficients, self._x[:, run], out=out[:, run]), self._runs)
        return out

    def sums_and_combinations(self, labels: Array, coefficients: Array) -> tuple[Array, Array]:
        """The sum of each class's rows, and coefficients X, which has a row for each class too."""
        if self._x.dtype == np.float64:
            both = self.combinations(np.vstack([np.arange(len(coefficients))[:, None] == labels, coefficients]))
            return both[: len(coefficients)], both[len(coefficients) :]
        left = coefficients.astype(np.float32)
        sums, out = (aligned((len(left), self._x.shape[1]), cleared=False) for _ in range(2))

        def combine(run: slice) -> None:
            for strip, x in self._strips(run):
                sums[:, strip] = 0
                kernels.unit_rows.add_rows(sums[:, strip], x, labels)
                kernels.products.product(out[:, strip], out[:0], left, x)

        threads.each(combine, self._runs)
        return sums, out

    def _products(self, x: Array, first: int) -> Array:
        return x[first:] @ x.T

    def _strips(self, run: slice) -> Iterator[tuple[slice, Array]]:
        """A run's columns in float32, so few at a time that they stay in the cache."""
        room = aligned((len(self._x), odd_pitch(STRIP)), cleared=False)
        for first in range(run.start, run.stop, STRIP):
            strip = slice(first, min(first + STRIP, run.stop))
            self._fill(x := room[:, : strip.stop - first], strip)
            yield strip, x

    def _fill(self, out: Array, strip: slice) -> None:
        out[:] = self._x[:, strip]


class ByteRows(LongRows):
    """X is held as the bytes B whose rows, at zero mean and unit length, are its own. Its products are exact sums."""

    def __init__(self, x: Array, size: int) -> None:
        """The first `size` columns are the bytes, and zeros fill the rows up to whole vectors."""
        super().__init__(x)
        self._size, self._means, self._gains = size, np.empty(len(x)), np.empty(len(x))
        kernels.unit_rows.means_and_gains(self._means, self._gains, x, size)

    def gram(self, rows: slice) -> Array:
        """For the means m and N bytes, (b_i - m_i) . (b_j - m_j) = b_i . (b_j - 128) - N m_i (m_j - 128)."""
        centred = super().gram(rows) - np.outer(self._size * self._means[rows], self._means[: rows.stop] - 128)
        return centred * np.outer(self._gains[rows], self._gains[: rows.stop])

    def _products(self, x: Array, first: int) -> Array:
        """B (B - 128)^T in float64, by the four-byte dot product where the CPU has that."""
        kernel = kernels.byte_products
        if not kernel.SUPPORTED:
            pieces = (x[:, at : at + EXACT_COLUMNS].astype(np.float32) for at in range(0, x.shape[1], EXACT_COLUMNS))
            return sum((piece[first:] @ (piece - 128).T for piece in pieces), np.zeros((len(x) - first, len(x))))
        pitch = odd_pitch(len(x) + kernel.TILE_COLUMNS)
        totals = aligned((len(x) - first + kernel.TILE_ROWS, pitch), np.int32)
        kernels.byte_rows.add_row_products(totals, aligned((kernel.DEPTH, pitch)), x.view(np.float32), first)
        return totals[: len(x) - first, : len(x)].astype(float)

    def _fill(self, out: Array, strip: slice) -> None:
        kernels.unit_rows.pixel_columns(out, self._x, strip.start, self._means, self._gains)

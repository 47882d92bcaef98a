"""Counts, means and centred scatter of the classes, and their safe merge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import matrix
from parallel_nn.models.classical.features import class_runs
from parallel_nn.models.patterns import Array
from parallel_nn.models.tiles import spans

Kind = Literal["shared", "per-class", "diagonal"]


def scatter_shape(kind: Kind, classes: int, width: int) -> tuple[int, ...]:
    return {"shared": (1, width, width), "per-class": (classes, width, width), "diagonal": (classes, width)}[kind]


def _add_square(out: Array, rows: Array) -> None:
    """out += rowsᵀ rows. Rows in float32 are whole vectors."""
    if rows.dtype == np.float64:
        out += rows.T @ rows
        return
    square = matrix(*out.shape)
    kernels.squares.add_lower(square, rows)
    kernels.squares.add_mirrored(out, square)


@dataclass(frozen=True)
class Moments:
    """Views into one flat float64 array, which is what travels between ranks.

    counts: (classes,). means: (classes, width), zero for an absent class.
    scatter: the sum of (x - mean of x's class)(the same)ᵀ, shaped as `scatter_shape` says.
    """

    kind: Kind
    counts: Array
    means: Array
    scatter: Array

    @staticmethod
    def size(kind: Kind, classes: int, width: int) -> int:
        return classes * (1 + width) + math.prod(scatter_shape(kind, classes, width))

    @classmethod
    def within(cls, flat: Array, kind: Kind, classes: int, width: int) -> Moments:
        end = classes * (1 + width)
        scatter = flat[end:].reshape(scatter_shape(kind, classes, width))
        return cls(kind, flat[:classes], flat[classes:end].reshape(classes, width), scatter)

    def add_patterns(self, rows: Array, labels: Array) -> None:
        """Take in a piece of rows, sorted by label. They are centred in place, and multiplied in their own type."""
        counts, means = np.zeros_like(self.counts), np.zeros_like(self.means)
        for k, run in class_runs(labels):
            members = rows[run]
            counts[k] = len(members)
            means[k] = np.ones(len(members), rows.dtype) @ members / len(members)
            members -= means[k].astype(rows.dtype)
            if self.kind == "per-class":
                _add_square(self.scatter[k], members)
            elif self.kind == "diagonal":
                self.scatter[k] += np.einsum("ij,ij->j", members, members)
        if self.kind == "shared":
            _add_square(self.scatter[0], rows)
        self._join(counts, means)

    def add(self, other: Moments) -> None:
        self.scatter[...] += other.scatter
        self._join(other.counts, other.means)

    def varies(self) -> Array:
        """Which features (width,) are not the same in all patterns."""
        squares = self.scatter if self.kind == "diagonal" else self.scatter.diagonal(axis1=1, axis2=2)
        return squares.any(axis=0) | (np.ptp(self.means[self.counts > 0], axis=0) > 0)

    def amplify(self, gains: Array) -> None:
        """Become the moments of the features times `gains` (width,), whose squares might overflow."""
        self.means[...] *= gains
        self.scatter[...] *= gains
        self.scatter[...] *= gains if self.kind == "diagonal" else gains[:, None]

    def _join(self, counts: Array, means: Array) -> None:
        """With d = μ_b - μ_a:  n = n_a + n_b,  μ = μ_a + d n_b / n,  S = S_a + S_b + d dᵀ n_a n_b / n.

        No term is a difference of large sums, so the features' offset costs no digits.
        """
        share = counts / np.maximum(self.counts + counts, 1)
        gaps = means - self.means
        both = np.flatnonzero(self.counts * share)
        weighted = gaps * np.sqrt(self.counts * share)[:, None]
        if self.kind == "diagonal":
            self.scatter[...] += weighted**2
        elif self.kind == "per-class":
            for k in both:
                self.scatter[k] += np.outer(weighted[k], weighted[k])
        elif len(both):
            for band in spans(len(gaps.T), len(gaps.T)):  # each band's product stays in the cache
                self.scatter[0, band] += weighted[:, band].T @ weighted
        self.means[...] += gaps * share[:, None]
        self.counts[...] += counts

"""Counts, means and centred scatter of the classes, and their safe merge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parallel_nn.models.classical.features import class_runs
from parallel_nn.models.patterns import Array

Kind = Literal["shared", "per-class", "diagonal"]


def scatter_shape(kind: Kind, classes: int, width: int) -> tuple[int, ...]:
    return {"shared": (1, width, width), "per-class": (classes, width, width), "diagonal": (classes, width)}[kind]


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
        """Take in a piece of float64 rows, sorted by label. They are centred in place."""
        counts, means = np.zeros_like(self.counts), np.zeros_like(self.means)
        for k, run in class_runs(labels):
            members = rows[run]
            counts[k] = len(members)
            means[k] = np.ones(len(members)) @ members / len(members)
            members -= means[k]
            if self.kind == "per-class":
                self.scatter[k] += members.T @ members
            elif self.kind == "diagonal":
                self.scatter[k] += np.einsum("ij,ij->j", members, members)
        if self.kind == "shared":
            self.scatter[0] += rows.T @ rows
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
            self.scatter[0] += weighted.T @ weighted
        self.means[...] += gaps * share[:, None]
        self.counts[...] += counts

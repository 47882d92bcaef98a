"""Every pairwise rule's weights in one form, which need not be an N x N matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.kernels.simd.memory import aligned, padded
from parallel_nn.models.hopfield import bits
from parallel_nn.models.patterns import Array

SUMMED = ("hebb", "centred")
"""The rules that store the N x N sums."""
WIDE = 192
"""Factors with this many columns are padded to whole vectors, for the register tile."""


@dataclass(frozen=True)
class Couplings:
    """W = gain (left right^T - diag(own)), where `own` is the product's diagonal; or, without `right`, W = gain left.

    left and right are (N, K), with zero columns that fill K up to a multiple of 4. Where a rule's weights are
    rational, they hold whole numbers, so that fields are exact as long as the floating-point type holds them.
    """

    left: Array
    right: Array | None
    gain: float
    projects: bool = False
    """Whether left right^T leaves the stored patterns as they are, so that no field opposes them."""

    @cached_property
    def own(self) -> Array:
        if self.right is None:
            return np.zeros(len(self.left), self.left.dtype)
        return np.einsum("ik,ik->i", self.left, self.right)

    def fields(self, states: Array) -> Array:
        """W s / gain for bipolar rows (n, N)."""
        spins = states.astype(self.left.dtype)
        if self.right is None:
            return spins @ self.left[:, : spins.shape[1]].T
        fields = (spins @ self.right) @ self.left.T
        spins *= self.own
        fields -= spins
        return fields

    def pairs(self, states: Array) -> Array:
        """s W s / gain for bipolar rows, in float64. With factors that is (left^T s) . (right^T s) - sum(own)."""
        if self.right is None:
            return np.einsum("ni,ni->n", self.fields(states), states, dtype=float)
        spins = states.astype(self.left.dtype)
        overlaps = spins @ self.right
        others = overlaps if self.left is self.right else spins @ self.left
        return np.einsum("nk,nk->n", overlaps, others, dtype=float) - self.own.sum(dtype=float)

    def reach(self) -> Array:
        """A bound on the size of each neuron's field / gain, in any state."""
        if self.right is None:
            return np.abs(self.left).sum(axis=1)
        return np.einsum("ik,k->i", np.abs(self.left), np.abs(self.right).sum(axis=0))

    def matrix(self) -> Array:
        """W, in float64."""
        if self.right is None:
            return self.gain * self.left[:, : len(self.left)].astype(float)
        return self.gain * zero_diagonal(self.left.astype(float) @ self.right.T.astype(float))


def zero_diagonal(matrix: Array) -> Array:
    np.fill_diagonal(matrix, 0)
    return matrix


def is_factored(rule: str, patterns: int, neurons: int) -> bool:
    """Whether a rule's factors take no more room than its matrix. Two different ones are each 2P wide."""
    return rule == "projection" or (1 if rule in SUMMED else 4) * patterns <= neurons


def couplings(
    rule: str, weights: Mapping[str, Array], neurons: int, dtype: DTypeLike = np.float32, rows: slice = slice(None)
) -> Couplings:
    """A rule's stored weights, ready for use. "matrix" is only read if it is needed, and may hold just its `rows`."""
    if rule == "projection":
        basis = _columns(dtype, weights["basis"])
        return Couplings(basis, basis, 1.0, projects=True)
    packed = weights["patterns"]
    count, gain = len(packed), 1.0 if rule == "storkey" else 1 / neurons
    if not is_factored(rule, count, neurons):
        if rule == "perceptron":
            half = weights["partners"].T.astype(float) @ bits.unpack(packed, neurons).astype(float)
            return Couplings(_columns(dtype, zero_diagonal(half + half.T)), None, gain)
        matrix = weights["matrix"]
        if rule == "centred":
            totals = weights["totals"].astype(float)
            matrix, gain = float(count) * matrix - np.outer(totals[rows], totals), gain / count
            zero_diagonal(matrix[:, rows])
        return Couplings(_columns(dtype, matrix.T), None, gain)
    x = bits.unpack(packed, neurons)
    if rule in SUMMED:
        factor = _columns(dtype, x)
        if rule == "centred":
            factor *= count
            factor[:, :count] -= weights["totals"][:, None]
        return Couplings(factor, factor, gain / count**2 if rule == "centred" else gain)
    partners = weights["partners"]
    return Couplings(_columns(dtype, partners, x), _columns(dtype, x, partners), gain)


def _columns(dtype: DTypeLike, *stacks: Array) -> Array:
    """The stacks' rows as the columns of one padded matrix."""
    edges = np.cumsum([0, *map(len, stacks)])
    columns = -(-int(edges[-1]) // 4) * 4
    out = aligned((stacks[0].shape[1], padded(columns) if columns >= WIDE else columns), dtype)
    for stack, start in zip(stacks, edges, strict=False):
        out[:, start : start + len(stack)] = stack.T
    return out

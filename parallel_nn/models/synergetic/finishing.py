"""From the sums over all patterns to the weights, which have a float64 for each feature."""

from collections.abc import Iterator

import numpy as np

from parallel_nn.models.patterns import Array
from parallel_nn.models.solving import block_factor, loaded, substituted
from parallel_nn.models.synergetic.features import lengths_of
from parallel_nn.models.synergetic.long_rows import LongRows
from parallel_nn.models.synergetic.quick import QuickPixels
from parallel_nn.models.tiles import spans
from parallel_nn.resources import threads

CACHED_WEIGHTS = 2**16
"""What a thread takes at a time, and finds in its cache for a second pass."""


def unfolded(vectors: Array, quick: QuickPixels | None) -> Array:
    """Vectors that may be in the form of quick features, as weights."""
    if not quick:
        return vectors
    out = np.empty((len(vectors), quick.size))
    threads.each(lambda span: quick.unfold(vectors[span], out[span]), _cached_spans(out))
    return out


def prototypes_of(sums: Array, quick: QuickPixels | None) -> tuple[Array, Array]:
    """The classes' sums, unfolded and at unit length, and the lengths that they had."""
    out, lengths = np.empty((len(sums), quick.size if quick else sums.shape[1])), np.empty((len(sums), 1))

    def scale(span: slice) -> None:
        if quick:
            quick.unfold(sums[span], out[span])
        rows = out[span] if quick else sums[span]
        lengths[span] = lengths_of(rows)
        np.multiply(rows, 1 / np.where(lengths[span] > 0, lengths[span], 1), out=out[span])

    threads.each(scale, _cached_spans(out))
    return out, lengths[:, 0]


def _cached_spans(weights: Array) -> Iterator[slice]:
    return spans(len(weights), weights.shape[1], CACHED_WEIGHTS, least=1)


def adjoints_of(prototypes: Array, ridge: float, crowded: bool) -> Array:
    """(V V^T + r I)^+ V; or, for classes that far outnumber the features, V (V^T V + r I)^+."""
    if crowded:
        return damped_solution(prototypes.T @ prototypes, prototypes, ridge)
    rows, classes = LongRows(prototypes), len(prototypes)
    return rows.combinations(damped_solution(rows.gram(slice(0, classes)), np.eye(classes), ridge))


def damped_solution(gram: Array, rows: Array, ridge: float) -> Array:
    """rows (gram + ridge I)^+, for a symmetric positive semi-definite matrix of which the lower triangle is read."""
    gram = gram.astype(float, copy=False)
    if ridge > 1e-8 * np.trace(gram) and (factor := block_factor(loaded(gram, 1, ridge))) is not None:
        return np.ascontiguousarray(substituted(factor, rows.T).T)
    values, vectors = np.linalg.eigh(gram)
    kept = values > values[-1] * max(len(values) * np.finfo(float).eps, 1e-13)
    return (rows @ vectors[:, kept] / (values[kept] + ridge)) @ vectors[:, kept].T

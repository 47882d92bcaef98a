"""Smaller problems, for weak scaling."""

import numpy as np

from parallel_nn.models.patterns import Patterns


def stratified(patterns: Patterns, count: int) -> Patterns:
    """`count` of the patterns, in their order, with the classes in about their proportions."""
    if count >= len(patterns):
        return patterns
    if patterns.y is None or patterns.y.dtype.kind == "f":
        return patterns.select(slice(count))
    labels = patterns.targets
    sizes, by_class = np.bincount(labels), np.argsort(labels, kind="stable")
    # Each pattern's place within its class. Those that lie earliest, for the size of their class, are taken.
    depth = np.empty(len(labels))
    depth[by_class] = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return patterns.select(np.sort(np.argsort(depth / sizes[labels], kind="stable")[:count]))

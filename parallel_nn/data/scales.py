"""Later patterns on the scale of the training ones: 0 to 255 is easily mixed up with 0 to 1."""

from dataclasses import replace

import numpy as np

from parallel_nn.data.arrays.stacks import Stack, narrowed
from parallel_nn.data.encoding import Encoding, Scale
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns

_LEAST_VALUES = 16
"""In a pattern. Fewer are measurements and no picture, and may lie on either scale by chance."""
_LEAST_WHITE = 8


def scale_of(patterns: Patterns) -> Scale | None:
    """The scale that the first few megabytes of some patterns are on, if it is one of the two."""
    if np.prod(patterns.shape) < _LEAST_VALUES:
        return None
    sample = _sample(patterns)
    low, high = sample.min(), sample.max()
    if low >= -1 and 0 < high <= 1:
        return "unit"
    if low < 0 or not _LEAST_WHITE <= high <= 255:
        return None
    return "bytes" if sample.dtype.kind != "f" or (sample == np.rint(sample)).all() else None


def on_training_scale(name: str, patterns: Patterns, encoding: Encoding, levels: tuple[float, ...] | None) -> Patterns:
    """Patterns brought from the given `levels` to the training ones; without those, refused if on the other scale."""
    if levels and not encoding.scale and encoding.kind != "images":
        raise InputError(f"The model was not trained on levels of grey, so {setting('levels')} does not apply.")
    low, high = encoding.levels
    if levels:
        x = (patterns.x.astype(np.float64) - levels[0]) * (high - low) / (levels[1] - levels[0]) + low
        whole = encoding.scale == "bytes" and abs(x - np.rint(x)).max() < 1e-3
        return replace(patterns, x=narrowed(name, np.rint(x) if whole else x), file=None)
    if is_on_other_scale(patterns, encoding):
        sample = _sample(patterns)
        likely = "0,255" if sample.max() > 1 else "0,1" if sample.min() >= 0 else "-1,1"
        raise InputError(
            f"{name} has values from {sample.min():g} to {sample.max():g}, and the model was trained on the scale of "
            f"{low:g} to {high:g}. Say which values are black and white in it, as in {setting('levels')}={likely}."
        )
    return patterns


def is_on_other_scale(patterns: Patterns, encoding: Encoding) -> bool:
    scale_free = encoding.settings.binarize or encoding.purpose == "store"
    if encoding.scale is None or scale_free or scale_of(patterns) in (None, encoding.scale):
        return False
    sample = _sample(patterns)
    two_values = ((sample == sample.min()) | (sample == sample.max())).all()  # counts may be 0 or 1 throughout
    return not two_values or encoding.kind == "images"


def _sample(patterns: Patterns) -> Array:
    return next(Stack.of("", patterns.x).blocks())

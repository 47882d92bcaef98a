"""Holding a run file's arrays against those that its settings make. Kernels check no bounds, so this comes first."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from parallel_nn.models.patterns import Array


class ArraySpec(NamedTuple):
    """What an array must be like. An extent of None may be anything from 1 up."""

    shape: tuple[int | None, ...]
    dtype: type = np.float64
    """A NumPy type, or a family of them such as np.integer."""

    def admits(self, shape: tuple[int, ...]) -> bool:
        pairs = zip(shape, self.shape, strict=False)
        return len(shape) == len(self.shape) and all(have > 0 if want is None else have == want for have, want in pairs)


Specs = dict[str, ArraySpec]


def unread(arrays: Mapping[str, Array]) -> Mapping[str, Array]:
    """The same arrays, but those of a large run file as its datasets, which tell shape and type without being read."""
    return getattr(arrays, "datasets", arrays)


def require_arrays(arrays: Mapping[str, Array], specs: Mapping[str, ArraySpec], optional: Collection[str] = ()) -> None:
    """Raise ValueError unless there are exactly these arrays, of which the `optional` ones may be absent."""
    for name in specs:
        if name not in arrays and name not in optional:
            raise ValueError(f"it lacks the array {name}")
    for name, values in unread(arrays).items():
        if name not in specs:
            raise ValueError(f"its settings make no array {name}")
        spec = specs[name]
        if not spec.admits(values.shape) or not (np.issubdtype(values.dtype, spec.dtype) and values.dtype.isnative):
            made = f"{spec.dtype.__name__} {spec.shape}".replace("None", "any")
            raise ValueError(f"its array {name} is {values.dtype} {values.shape}, but its settings make {made}")


def require_class_numbers(arrays: Mapping[str, Array], name: str, classes: int, least: int = 0) -> None:
    """Raise ValueError if the array is there and holds a number outside least .. classes - 1."""
    if name in arrays and not (least <= arrays[name].min() and arrays[name].max() < classes):
        raise ValueError(f"its array {name} names classes beyond the {classes} that it has")

"""MATLAB's .mat files, up to version 7."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from parallel_nn.data.arrays.pairs import choose_pair
from parallel_nn.data.arrays.reading import from_stack
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, reading


def read_mat(path: Path, request: Request) -> Dataset:
    with reading(path, "a .mat file of version 7 or earlier (save it with -v7)"):
        stored = {name: value for name, value in loadmat(path).items() if isinstance(value, np.ndarray)}
        arrays = {name: _plain(value) for name, value in stored.items() if value.size > 1 and not value.dtype.names}
    x, y, notes = choose_pair(path, {name: array.shape for name, array in arrays.items()}, request)
    values, targets = arrays[x] if request.purpose == "forecast" else stored[x], None if y is None else arrays[y]
    if targets is not None and len(values) != len(targets) and values.shape[-1] == targets.shape[-1]:
        notes.append(f"The patterns of {path} lie along the last axis of {x!r}.")
        values, targets = np.moveaxis(values, -1, 0), targets.T
    data = from_stack(str(path), Stack.of(f"{path}: {x}", values), targets, request)
    data.notes.extend(notes)
    return data


def _plain(array: np.ndarray) -> np.ndarray:
    """MATLAB has no vectors, only matrices of one row or column. Its text is in cells, or padded with spaces."""
    array = array.ravel() if array.ndim == 2 and 1 in array.shape else array
    if array.dtype.hasobject and all(np.size(cell) == 1 for cell in array.flat):
        array = np.array([np.ravel(cell)[0] for cell in array.flat]).reshape(array.shape)
    return np.strings.rstrip(array) if array.dtype.kind == "U" else array

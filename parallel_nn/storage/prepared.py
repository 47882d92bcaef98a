"""Writing prepared data: one HDF5 file whose patterns lie in one piece, so that every rank can map them."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import h5py
import numpy as np

from parallel_nn.data.arrays.hdf5 import DESCRIPTION, EXTRAS, PREPARED_VERSION, Description
from parallel_nn.data.dataset import Dataset
from parallel_nn.models.patterns import Array
from parallel_nn.settings.model import Task
from parallel_nn.storage.files import publishing, require_writable

_PAGE = 4096


def write_prepared(path: Path, data: Dataset, task: Task) -> None:
    """Write a dataset, a block at a time. `data.arrays.hdf5` reads it."""
    values = data.values
    require_writable(path, overwrite=True, size=values.nbytes)
    aligned = {"alignment_threshold": _PAGE, "alignment_interval": _PAGE}
    with publishing(path) as temporary, h5py.File(temporary, "w", locking=False, **aligned) as file:
        file.attrs["format_version"] = PREPARED_VERSION
        x, done = file.create_dataset("x", values.shape, values.dtype, fill_time="never"), 0
        for block in values.blocks():
            x[done : done + len(block)] = block
            done += len(block)
        for key, array in {"y": data.targets, **{key: getattr(data, key) for key in EXTRAS}}.items():
            if array is not None:
                file[key] = _storable(np.asarray(array))
        file[DESCRIPTION] = json.dumps(asdict(_description(data, task)))


def _storable(array: Array) -> Array:
    """Text as UTF-8 of one length, which reads back in one call."""
    if array.dtype.kind not in "OU":
        return array
    encoded = np.strings.encode(array.astype(str), errors="backslashreplace")
    return encoded.view(h5py.string_dtype(length=encoded.itemsize))


def _description(data: Dataset, task: Task) -> Description:
    return Description(task, **{part.name: getattr(data, part.name) for part in fields(Description)[1:]})

"""Named arrays: in memory, or checksummed in an HDF5 group."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from parallel_nn.models.patterns import Array, Arrays

SLAB_BYTES = 1 << 20


class MemoryStore:
    """Takes a model's state, as a run file's writer does."""

    def __init__(self) -> None:
        self._arrays: Arrays = {}

    def put(self, name: str, values: Array) -> None:
        self._arrays[name] = np.require(values, requirements="C")

    def create(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self._arrays.setdefault(name, np.empty(shape, dtype))

    def group(self, group: str) -> Mapping[str, Array]:
        prefix = f"{group}/"
        return {name.removeprefix(prefix): values for name, values in self._arrays.items() if name.startswith(prefix)}


class FileStore:
    def __init__(self, file: Any) -> None:
        self._file = file

    def put(self, name: str, values: Array) -> None:
        if values.size:
            self.create(name, values.shape, values.dtype)[...] = values
        else:
            self._file[name] = values

    def create(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        if not shape or 0 in shape:  # HDF5 has checksums only on chunks, and no chunks for these
            return self._file.create_dataset(name, shape, dtype)
        chunks = (min(shape[0], _slab_rows(shape, dtype)), *shape[1:])
        return self._file.create_dataset(name, shape, dtype, chunks=chunks, fletcher32=True)

    def group(self, group: str) -> Mapping[str, Array]:
        return StoredArrays(self._file.require_group(group))


class StoredArrays(Mapping[str, Array]):
    """The arrays below an open HDF5 group, each read when it is asked for."""

    def __init__(self, group: Any) -> None:
        self.datasets: dict[str, Any] = {}
        group.visititems(lambda name, item: self.datasets.update({name: item} if hasattr(item, "dtype") else {}))

    def __getitem__(self, name: str) -> Array:
        return self.datasets[name][...]

    def __contains__(self, name: object) -> bool:
        return name in self.datasets

    def __iter__(self) -> Iterator[str]:
        return iter(self.datasets)

    def __len__(self) -> int:
        return len(self.datasets)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def sha256(arrays: Mapping[str, Array]) -> str:
    """A digest of the arrays' names, types, shapes and bytes, in the order of their names."""
    digest = hashlib.sha256()
    sources = arrays.datasets if isinstance(arrays, StoredArrays) else arrays
    for name in sorted(sources):
        values = sources[name]
        digest.update(f"{name} {values.dtype.str} {values.shape}".encode())
        rows = _slab_rows(values.shape, values.dtype)
        slabs = [slice(start, start + rows) for start in range(0, values.shape[0], rows)] if values.shape else [()]
        for slab in slabs:
            digest.update(np.ascontiguousarray(values[slab]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _slab_rows(shape: tuple[int, ...], dtype: np.dtype) -> int:
    return max(1, SLAB_BYTES // max(1, np.dtype(dtype).itemsize * int(np.prod(shape[1:]))))

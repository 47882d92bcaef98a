"""HDF5 files: any with arrays of patterns and targets, and those that `prepare` writes."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays import packed
from parallel_nn.data.arrays.pairs import PATTERN_NAMES, TARGET_NAMES, Shape, choose_pair
from parallel_nn.data.arrays.reading import from_stack
from parallel_nn.data.arrays.stacks import LARGE_BYTES, Stack, spans, typed
from parallel_nn.data.dataset import Dataset, Request, reading
from parallel_nn.data.encoding import Ink, Kind, schema_of_format_1, stored_schema, stored_settings
from parallel_nn.data.images.pictures import at_levels, treat_array
from parallel_nn.data.tables.schema import Schema
from parallel_nn.errors import InputError, flag, setting
from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import Task

PREPARED_VERSION = 2
DESCRIPTION = "prepared_data"
"""The dataset that marks a prepared file, with all that is not an array as JSON."""
EXTRAS = ("starts", "ids", "groups", "times")


@dataclass(frozen=True)
class Description:
    """The task that a file was prepared for, and the parts of its `Dataset` that are not arrays."""

    task: Task
    settings: DataSettings
    kind: Kind
    per_step: bool
    outputs: tuple[str, ...]
    columns: tuple[str, ...] | None
    categories: dict[str, tuple[str, ...]]
    schema: Schema | None
    is_log: bool
    usual_ink: Ink | None
    levels: tuple[float, float]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        values: dict[str, Any] = stored | {
            name: tuple(value) for name, value in stored.items() if isinstance(value, list)
        }
        values["settings"] = settings = stored_settings(stored["settings"])
        values["categories"] = {name: tuple(texts) for name, texts in stored["categories"].items()}
        values["schema"] = stored_schema(stored.get("schema"))
        if "header" in stored:  # format 1
            inputs, texts, values["is_log"] = stored["columns"] or (), stored["categories"], False
            values["schema"] = schema_of_format_1(stored["kind"], values.pop("header"), inputs, texts, settings)
        return cls(**values)


def read_hdf5(path: Path, request: Request) -> Dataset:
    with reading(path, "an HDF5 file"), h5py.File(path, "r", locking=False) as file:
        if DESCRIPTION in file:
            return _prepared(path, file, request)
        if "format_version" in file.attrs and "weights" in file:
            raise InputError(f"{path} is a run file, not data. The run file comes first, and DATA after it.")
        x, y, notes = choose_pair(path, dict(_shapes(file)), request)
        values, targets = _stack(file[x], f"{path}: {x}"), None if y is None else _array(file[y], f"{path}: {y}")
        holders = tuple(Path(file[key].file.filename) for key in (x, y) if key)
    data = from_stack(str(path), values, targets, request)
    data.notes.extend(notes)
    return replace(data, files=holders)


def _shapes(group: h5py.Group, prefix: str = "", above: tuple[h5py.Group, ...] = ()) -> Iterator[tuple[str, Shape]]:
    """The shape of every array under each of its names. `visititems` would pass over links."""
    for key in group:
        item = group.get(key)
        if item is None and key.lower() in (*PATTERN_NAMES, *TARGET_NAMES):
            raise ValueError(f"{prefix}{key} is a link to something that is not there")
        if isinstance(item, h5py.Dataset):
            yield prefix + key, item.shape
        elif isinstance(item, h5py.Group) and item not in (group, *above):
            yield from _shapes(item, f"{prefix}{key}/", (group, *above))


def _stack(stored: h5py.Dataset, name: str) -> Stack:
    """An array, from the file that holds it, which behind an external link is not the one that was opened."""
    path, key, shape, dtype = Path(stored.file.filename), stored.name, stored.shape, stored.dtype
    if stored.external or stored.is_virtual:
        raise InputError(f"{name} lies in other files. Copy it into one, or name the file that holds it.")
    most = max(LARGE_BYTES, limits.DEFLATE_RATIO * min(stored.id.get_storage_size(), path.stat().st_size))
    packed.require_stored(name, shape, dtype, most)
    offset = stored.id.get_offset()
    if offset is not None and dtype.kind in "buif" and stored.id.get_type() == h5py.h5t.py_create(dtype, logical=True):
        return packed.lying(name, path, offset, shape, dtype)
    # Whole chunks are read at once, or each would be unpacked again for every block that it touches.
    chunk = stored.chunks or (1, *shape[1:])
    row = math.prod(shape[1:]) * dtype.itemsize
    rows = min(chunk[0], max(1, 4 * LARGE_BYTES // row))
    require_memory(math.prod(chunk) * dtype.itemsize + rows * row, f"A chunk of {name}", "Save smaller chunks.")

    def blocks() -> Iterator[Array]:
        with reading(name, "an HDF5 array"), h5py.File(path, "r", locking=False) as file:
            array = file[key]
            yield from (array[span] for span in spans(shape, dtype, rows))

    return Stack(name, shape, dtype, blocks)


def _array(stored: h5py.Dataset, name: str) -> Array:
    array = _stack(stored, name).array()
    return np.strings.decode(array.astype("S"), errors="replace") if h5py.check_string_dtype(stored.dtype) else array


def _prepared(path: Path, file: h5py.File, request: Request) -> Dataset:
    if file.attrs["format_version"] not in range(1, PREPARED_VERSION + 1):
        raise InputError(
            f"{path} is prepared data of format {file.attrs['format_version']}, and this version reads up to format "
            f"{PREPARED_VERSION}. Prepare it again, or upgrade parallel-nn."
        )
    told = Description.from_json(json.loads(file[DESCRIPTION][()]))
    if (told.kind == "series") != (request.purpose == "forecast"):
        raise InputError(
            f"{path} was prepared for {setting('task')} {told.task}. Give that, or prepare it again for this task."
        )
    done, values = told.settings, _stack(file["x"], f"{path}: x")
    if not told.columns and told.kind != "series":
        values = typed(values)
    keys = {**{key: key for key in EXTRAS}, **({} if request.targets == "ignored" else {"targets": "y"})}
    arrays: dict[str, Any] = {part: _array(file[key], f"{path}: {key}") for part, key in keys.items() if key in file}
    described = {name: value for name, value in vars(told).items() if name != "task"}
    data = Dataset(str(path), values=values, **described, **arrays)
    _require_whole(data, request)
    if data.kind == "images":
        data = _further_steps(data, done, request)
        if request.like and data.ids is not None and not request.settings.binarize:  # they were image files
            data = replace(data, values=at_levels(data.values, request.like.levels))
    return replace(data, settings=_joined(path, done, request))


def _require_whole(data: Dataset, request: Request) -> None:
    rows, starts = data.values.shape[0], data.starts
    if starts is not None and (starts[0] != 0 or starts[-1] != rows or np.diff(starts).min() < 1):
        raise ValueError("its starts do not divide x into sequences")
    if data.targets is not None and len(data.targets) != (rows if data.per_step else len(data)):
        raise ValueError("x and y differ in length")
    if data.targets is not None and data.per_step and request.purpose not in ("regress", "classify-steps"):
        raise InputError(
            f"{data.name} was prepared with a target for each step. "
            f"Give {setting('task')} regress or {setting('task')} classify-steps, or "
            "prepare it again for this task."
        )
    if data.targets is not None and data.targets.ndim > 1 and request.purpose != "regress":
        raise InputError(
            f"{data.name} was prepared for {setting('task')} regress. Give that, or prepare it again for this task."
        )


def _require_steps(data: Dataset, done: DataSettings, request: Request) -> None:
    """Refuse a file from which `prepare` took what is needed."""
    for step in ("crop", "binarize"):
        if request.like and getattr(done, step) and not getattr(request.settings, step):
            raise InputError(
                f"{data.name} was prepared with {flag(step)}, and the training data was not. Prepare it without."
            )
    if request.settings.colour and not done.colour:
        raise InputError(
            f"{data.name} was prepared in grey, and colour is needed. Prepare it again with {setting('colour')}."
        )


def _further_steps(data: Dataset, done: DataSettings, request: Request) -> Dataset:
    """Apply those of the wanted steps that `prepare` did not."""
    _require_steps(data, done, request)
    wanted = request.settings
    sides: tuple[int, ...] | None = wanted.sides if wanted.size or not done.crop else None
    sides = request.like.shape[:2] if request.like and request.like.kind == "images" else sides
    left = replace(
        wanted,
        size=f"{sides[1]}x{sides[0]}" if sides else None,
        crop=wanted.crop and not done.crop,
        binarize=wanted.binarize and not done.binarize,
        colour=wanted.colour or (done.colour and request.like is None and not wanted.binarize),
        ink="light" if done.binarize else wanted.ink,
    )
    if done.binarize and (left.crop or (sides and sides != data.values.shape[1:3])):
        left = replace(left, binarize=True)  # resizing would bring grey back
    treated = treat_array(data, replace(request, settings=left))
    return replace(treated, usual_ink=data.usual_ink or treated.usual_ink)


def _joined(path: Path, done: DataSettings, request: Request) -> DataSettings:
    """The settings by which raw data would become what is trained on."""
    wanted = request.settings
    if request.later.missing or request.later.decimal:
        raise InputError(f"The cells of {path} were read when it was prepared. Give those options to prepare.")
    if request.like:
        return wanted
    for name in ("target", "sequence", "time", "group", "ignore", "keep", "known", "missing", "decimal", "label_from"):
        if getattr(wanted, name) and str(getattr(wanted, name)).casefold() != str(getattr(done, name)).casefold():
            raise InputError(f"The columns of {path} were chosen when it was prepared. Give {flag(name)} to prepare.")
    both = {name: getattr(wanted, name) or getattr(done, name) for name in DataSettings.kinds()}
    return DataSettings.pick({**both, "colour": both["colour"] and not both["binarize"]})

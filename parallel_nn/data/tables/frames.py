"""Tables that are not one file: a data frame, or a folder with a table for each recording."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parallel_nn.data.arrays.reading import with_targets
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, listed
from parallel_nn.data.images.listing import Listing
from parallel_nn.data.tables.reading import align, by_rows, from_sheet, known_inputs
from parallel_nn.data.tables.roles import Roles
from parallel_nn.data.tables.sheets import Sheet, distinct_names, read_sheet, unnamed
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array


def from_frame(frame: Any, y: Array | None, request: Request) -> Dataset:
    """A data frame, all of whose columns are inputs: whoever passes X has chosen them. A series drops its dates."""
    if 0 in frame.shape:
        raise InputError(f"X is empty: its shape is {frame.shape}. Give at least one pattern, of at least one value.")
    headed = all(isinstance(name, str) for name in frame.columns)
    names = distinct_names("X", list(frame.columns) if headed else [unnamed(n) for n in range(frame.shape[1])])
    columns = {name: frame.iloc[:, place] for place, name in enumerate(names)}
    sheet = Sheet("X", columns, lambda row: f"X, row {row}", headed)
    if request.purpose == "forecast":
        return from_sheet(sheet, request)
    if request.like and request.like.header:
        align(sheet, request)
    inputs = known_inputs(sheet, request) if request.like and request.like.columns else list(sheet.columns)
    data = by_rows(sheet, Roles(inputs=inputs), request, "table")
    return with_targets(data, y, request)


def read_recordings(listing: Listing, request: Request) -> Dataset:
    sheets = [read_sheet(listing.folder / name, request) for name in listing.ids]
    for sheet in sheets[1:]:
        _match(sheet, sheets[0])
    lengths = [len(sheet) for sheet in sheets]
    files, firsts = np.repeat(np.arange(len(sheets)), lengths), np.cumsum([0, *lengths])
    joined = Sheet(
        str(listing.folder),
        {name: _joined(sheets, name) for name in sheets[0].columns},
        lambda row: sheets[files[row]].place(row - firsts[files[row]]),
        sheets[0].headed,
        notes=listing.notes + next((sheet.notes for sheet in sheets if sheet.notes), []),
    )
    if request.settings.sequence and request.like is None:
        raise InputError(f"Each file in {listing.folder} is one recording. Leave --sequence out.")
    labelled = listing.labels is not None and not (request.settings.target and joined.named(request.settings.target[0]))
    data = from_sheet(joined, request, files)
    assert data.ids is not None and data.starts is not None
    owners = [int(name.partition("+")[0]) for name in data.ids]
    ids = [listing.ids[owner] + "".join(name.partition("+")[1:]) for owner, name in zip(owners, data.ids, strict=True)]
    if labelled:
        data = _without_labels(replace(data, targets=np.array(listing.labels)[owners]), request)
    return replace(data, ids=ids)


def _without_labels(data: Dataset, request: Request) -> Dataset:
    """Leave out a column that only repeats the name of each file's folder."""
    assert data.columns is not None and data.starts is not None and data.targets is not None
    if request.like is not None:
        return data
    values, labels = data.values.array(), np.repeat(data.targets, np.diff(data.starts))
    numbers = pd.to_numeric(data.targets, errors="coerce").repeat(np.diff(data.starts))
    kept = []
    for place, name in enumerate(data.columns):
        if name in data.categories and not np.isnan(values[:, place]).any():
            same = (np.array(data.categories[name])[values[:, place].astype(int)] == labels).all()
        else:
            same = (values[:, place] == numbers).all()
        if same and len(data.columns) > 1 and name not in (request.settings.keep or ()):
            data.notes.append(f"Column {name!r} is not an input: it repeats the class. --keep makes it one.")
        else:
            kept.append(place)
    columns = tuple(data.columns[place] for place in kept)
    categories = {name: texts for name, texts in data.categories.items() if name in columns}
    values = np.ascontiguousarray(values[:, kept])
    return replace(data, values=Stack.of(data.name, values), columns=columns, categories=categories)


def _match(sheet: Sheet, first: Sheet) -> None:
    """Give a recording's columns the names that they have in the first one."""
    ours = {first.named(name): name for name in sheet.columns}
    if len(sheet.columns) != len(first.columns) or (sheet.headed and first.headed and set(ours) != set(first.columns)):
        raise InputError(
            f"{sheet.name} has the columns {listed(list(sheet.columns))}, but {first.name} has "
            f"{listed(list(first.columns))}. Give all recordings the same columns."
        )
    sheet.rename([str(name) for name in ours] if sheet.headed and first.headed else list(first.columns))


def _joined(sheets: list[Sheet], name: str) -> Any:
    """One column of all recordings. Each file has a decimal mark of its own, so numbers are read file by file."""
    if all(sheet.is_clean(name) for sheet in sheets):
        values = np.concatenate([sheet.numbers(name) for sheet in sheets])
        whole = (values == np.rint(values)).all() and abs(values).max() < 2**53
        return pd.Series(values.astype(np.int64) if whole else values)  # a label 1 must not become 1.0
    return pd.Series(np.concatenate([sheet.texts(name) for sheet in sheets]))

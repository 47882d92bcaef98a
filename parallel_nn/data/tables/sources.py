"""Where a table comes from: text, a workbook, Parquet, ARFF, a data frame, or a folder with one for each recording."""

import io
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parallel_nn.data.arrays.reading import with_targets
from parallel_nn.data.dataset import Dataset, Request, listed, reading
from parallel_nn.data.images.listing import Listing
from parallel_nn.data.sources import WORKBOOK_SUFFIXES, suffix
from parallel_nn.data.tables.files import parse, read_text_table
from parallel_nn.data.tables.reading import from_table
from parallel_nn.data.tables.table import Files, Table, distinct_names
from parallel_nn.data.text_files import read_text
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array


def read_table(path: Path, request: Request) -> Dataset:
    return from_table(_table(path, request), request)


def from_frame(frame: Any, y: Array | None, request: Request) -> Dataset:
    """A data frame, all of whose columns are inputs: whoever passes X has chosen them. A series drops its dates."""
    if request.purpose == "forecast":
        return from_table(_of_frame("X", frame), request)
    return with_targets(
        from_table(_of_frame("X", frame), replace(request, targets="ignored"), all_inputs=True), y, request
    )


def read_recordings(listing: Listing, request: Request) -> Dataset:
    if request.settings.sequence and request.like is None:
        raise InputError(f"Each file in {listing.folder} is one recording. Leave {setting('sequence')} out.")
    tables = [_table(listing.folder / name, request) for name in listing.ids]
    first, lengths = tables[0], [len(table) for table in tables]
    for table in tables:
        _match(table, first)
        table.missing = request.missing
    files, starts = np.repeat(np.arange(len(tables)), lengths), np.cumsum([0, *lengths])
    joined = Table(
        str(listing.folder),
        {name: _joined(tables, name) for name in first.columns},
        lambda row: tables[files[row]].place(row - starts[files[row]]),
        first.headed,
        files=Files(files, listing.ids, listing.labels),
        notes=listing.notes + next((table.notes for table in tables if table.notes), []),
    )
    joined.decimal, joined.preamble, joined.units = first.decimal, first.preamble, first.units
    return from_table(joined, request)


def _table(path: Path, request: Request) -> Table:
    name, ending = str(path), suffix(path.name)
    library = "python_calamine" if ending in WORKBOOK_SUFFIXES else "pyarrow" if ending == ".parquet" else None
    if library and not find_spec(library):
        raise InputError(f"Reading {name} needs the extra `formats`: pip install 'parallel-nn[formats]'.")
    if library is None and ending != ".arff":
        return read_text_table(path, request)
    with reading(name, f"a {ending} file"):
        if ending == ".arff":
            from scipy.io.arff import loadarff

            frame = pd.DataFrame(loadarff(io.StringIO(read_text(path)))[0])
            return _of_frame(name, frame.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell))
        if ending == ".parquet":
            frame = pd.read_parquet(path)
            frame = frame.reset_index() if frame.index.names != [None] or frame.index.dtype.kind == "M" else frame
            return _of_frame(name, frame.astype(dict.fromkeys(frame.select_dtypes(bool), str)))
        sheets = pd.read_excel(path, None, engine="calamine", header=None, dtype=object, na_filter=False)
        filled = [title for title, sheet in sheets.items() if sheet.size]
        text = sheets[filled[0]].to_csv(sep="\t", header=False, index=False, lineterminator="\n") if filled else ""
    table = parse(
        name, lambda _: [(text, True)], text.count("\n"), request, "\t"
    )  # a sheet, too, has titles and totals
    table.notes += [f"Of the sheets of {name}, only the first is read: {listed(filled)}."] * (len(filled) > 1)
    return table


def _of_frame(name: str, frame: Any) -> Table:
    if 0 in frame.shape:
        raise InputError(f"{name} is empty: its shape is {frame.shape}. Give at least one pattern, of one value.")
    names = distinct_names(name, [str(heading) for heading in frame.columns])
    columns = {heading: column.array for heading, (_, column) in zip(names, frame.items(), strict=True)}
    return Table(name, columns, lambda row: f"{name}, row {row}")


def _match(table: Table, first: Table) -> None:
    """Give a recording's columns the names that they have in the first one."""
    ours, by_name = {first.named(name): name for name in table.columns}, table.headed and first.headed
    if len(table.columns) != len(first.columns) or (by_name and set(ours) != set(first.columns)):
        raise InputError(
            f"{table.name} has the columns {listed(list(table.columns))}, but {first.name} has "
            f"{listed(list(first.columns))}. Give all recordings the same columns."
        )
    table.rename([str(name) for name in ours] if by_name else list(first.columns))


def _joined(tables: list[Table], name: str) -> Any:
    """One column of all recordings. Each file has a decimal mark of its own, so numbers are read file by file."""
    if all(table.is_clean(name) for table in tables):
        values = np.concatenate([table.numbers(name) for table in tables])
        whole = (values == np.rint(values)).all() and abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values  # a label 1 must not become 1.0
    return np.concatenate([table.texts(name) for table in tables])

"""A table from a file. Its first rows give the dialect and the columns' types, and pandas reads it piece by piece."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parallel_nn.data.dataset import Request, listed, reading
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.dialect import Dialect, Record, find_dialect, may_end_in_footer, rows_of
from parallel_nn.data.tables.table import Table, distinct_names
from parallel_nn.data.text_files import survey
from parallel_nn.data.threads import in_order, threads_for
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import free_bytes

PIECE_SIZE = 2**20
"""In characters, for each of three threads; fewer get larger ones."""
SPILLED_BYTES = 2**26
_COLUMNS_A_PIECE, _LARGEST_PIECE = 200, 8
"""pandas spends time on each column of each piece, so a wide table's pieces are up to so many times larger."""
Pieces = Callable[[int], Iterable[tuple[str, bool]]]


def room(columns: int, rows: int) -> Array:
    """An empty matrix (columns, rows): in memory or, where that is short, mapped from a temporary file."""
    size, folder = 8 * columns * rows, tempfile.gettempdir()
    if size < SPILLED_BYTES or 4 * size < free_bytes():
        return np.empty((columns, rows))
    if shutil.disk_usage(folder).free < 2 * size:
        raise InputError(f"The table needs {2 * size / 1e9:,.2f} GB of memory, or of room in {folder}. Set TMPDIR.")
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float64, "w+", shape=(columns, rows)))


def read_text_table(path: Path, request: Request) -> Table:
    file = survey(path)
    return parse(str(path), file.pieces, file.most_lines, request)


def parse(name: str, pieces: Pieces, most_rows: int, request: Request, separator: str | None = None) -> Table:
    """The table in some text. Columns with neither a name nor a value are left out."""
    with reading(name, "a table"):
        dialect = find_dialect(name, next(iter(pieces(PIECE_SIZE)), ("",))[0], request, separator)
        sample, everything = list(zip(*dialect.sample, strict=True)), range(dialect.width)
        texts = {place for place in everything if not cells.are_plain(sample[place], dialect.point)}
        matrix = room(dialect.width, most_rows)
        columns, lines, skipped = _columns(dialect, pieces, matrix, everything, texts)
    if sum(_ends_in_its_sum(columns[place]) for place in everything[:20] if columns[place].dtype == float) > 1:
        skipped.append(Record(int(lines[-1]), "the sums of the rows above", dialect.width))
        columns, lines = {place: column[:-1] for place, column in columns.items()}, lines[:-1]
    header = dialect.header or [""] * dialect.width
    used = [place for place in everything if header[place] or not _is_empty(columns[place])]
    if not used:
        raise InputError(f"{name} has no values in it. Give a table with data.")

    def written(position: int) -> Any:
        place = used[position]
        if all(cells.INTEGER.fullmatch(cell) for cell in sample[place]):
            values = columns[place]
            if abs(values).max() < 1e15 and (values == np.rint(values)).all():
                return values.astype(np.int64)
        return _columns(dialect, pieces, matrix, [place], {place})[0][place][: len(lines)]

    named = dict(zip(distinct_names(name, [header[place] for place in used]), map(columns.get, used), strict=True))
    table = Table(name, named, lambda row: f"{name}, line {lines[row]}", dialect.header is not None, written)
    table.decimal, table.preamble = dialect.decimal, dialect.preamble
    table.matrix = matrix[:, : len(lines)] if used[-1] == len(used) - 1 else None
    if skipped := dialect.above + skipped:
        numbers = ", ".join(str(record.line) for record in skipped[:8])
        table.notes.append(
            f"Passed over line {numbers} of {name}, as no part of the table: {listed([skipped[0].text])}."
        )
    if dialect.width == 1 and (empty := lines[-1] - lines[0] + 1 - len(lines)):
        table.notes.append(f"Passed over {empty:,} empty line(s) in {name}. Write NA where a value is missing.")
    return table


def _columns(
    dialect: Dialect, pieces: Pieces, matrix: Array, places: Sequence[int], texts: set[int]
) -> tuple[dict[int, Any], Array, list[Record]]:
    """The columns at some places, each row's line, and the records that are no rows.

    `texts` are read as text. The others are numbers, and are put into their rows of `matrix`.
    """
    parts, numbers = {place: list[Any]() for place in texts}, [place for place in places if place not in texts]
    lines, skipped, done, before = list[Array](), list[Record](), 0, dialect.first_line - 1
    threads = threads_for(matrix.nbytes)
    size = PIECE_SIZE * min(1 + dialect.width // _COLUMNS_A_PIECE, _LARGEST_PIECE) * 3 // max(2, threads)

    def tried(piece: tuple[str, bool]) -> tuple[str, bool, Any]:
        return *piece, _regular(*piece, dialect, texts) if len(places) == dialect.width > 1 else None

    for text, last, frame in in_order(tried, _below(pieces(size), before), threads):
        if frame is None:
            rows, others = rows_of(text, before, last, dialect)
            clean, names = "\n".join(row.text for row in rows), range(max([dialect.width, *(r.width for r in rows)]))
            frame = _frame(clean, dialect, texts, names=names, usecols=places, index_col=False)
            lines.append(np.array([row.line for row in rows], np.int64))
            skipped, before = skipped + others, before + text.count("\n")
        else:
            lines.append(before + 1 + np.arange(len(frame)))
            before += len(frame)
        if len(frame) and (unforeseen := _not_numbers(frame) - texts):
            return _columns(dialect, pieces, matrix, places, texts | unforeseen)
        for place in texts:
            parts[place].append(frame[place])
        matrix[numbers, done : done + len(frame)] = (frame[numbers] if texts else frame).to_numpy(np.float64).T
        done += len(frame)
    if not done:
        raise InputError(f"{dialect.name} has a header and no rows. Give a table with data in it.")
    columns = {place: pd.concat(parts[place]).array if place in texts else matrix[place, :done] for place in places}
    return columns, np.concatenate(lines), skipped


def _below(pieces: Iterable[tuple[str, bool]], lines: int) -> Iterator[tuple[str, bool]]:
    """The pieces without the first lines of the first."""
    for text, last in pieces:
        yield "".join(text.split("\n", lines)[lines:]), last
        lines = 0


def _regular(text: str, last: bool, dialect: Dialect, texts: set[int]) -> Any:
    """The frame of a piece in which each line is a whole row; None if its lines need looking at one by one."""
    if dialect.closer or (last and may_end_in_footer(text)):
        return None
    try:
        frame = _frame(text, dialect, texts)
    except ValueError:  # a row is longer than the first
        return None
    if frame.shape[1] != dialect.width or (len(texts) == dialect.width and dialect.heading in text):
        return None
    if frame[dialect.width - 1].hasnans:  # an empty cell; but pandas also fills a short or empty row with those
        whole = '"' not in text and text.count(dialect.separator) == frame.size - len(frame)
        if last or dialect.separator == " " or not whole or frame.isna().all(axis=1).any():
            return None
    return None if _not_numbers(frame) - texts or ('"' in text and text.count("\n") != len(frame)) else frame


def _frame(text: str, dialect: Dialect, texts: set[int], **options: Any) -> Any:
    """A piece with `texts` as written. pandas is quickest if left to find the types, which does where it agrees."""
    options |= {
        "sep": r"\s+" if dialect.separator == " " else dialect.separator,
        "decimal": dialect.point or ".",
        "skipinitialspace": " " in text,
    }
    read = partial(pd.read_csv, header=None, keep_default_na=False, skip_blank_lines=False, low_memory=False, **options)
    if not dialect.has_keywords:
        frame = read(io.BytesIO(text.encode()), na_values=[""])
        if _not_numbers(frame) == texts and all(frame[place].dtype == "str" for place in texts):
            return frame
    gaps = {place: [""] if place in texts else cells.NO_NUMBER for place in range(dialect.width)}
    return read(io.BytesIO(text.encode()), dtype=dict.fromkeys(texts, str), na_values=gaps)


def _not_numbers(frame: Any) -> set[int]:
    return {
        place
        for place, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
        if dtype.kind not in "iuf"
    }


def _ends_in_its_sum(values: Array) -> bool:
    """Whether the last of many numbers is a total, under whatever word or none."""
    stands_out = len(values) > 10 and abs(values[-1]) > 3 * np.fmax.reduce(abs(values[-100:-1])) > 0
    return bool(stands_out and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4))


def _is_empty(column: Any) -> bool:
    return all(cell in cells.MISSING for part in (column[:1], column) for cell in part[~pd.isna(part)])

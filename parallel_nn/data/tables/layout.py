"""Where the table is in a text file: its separator, its header, and which lines are its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from parallel_nn.data.dataset import listed
from parallel_nn.data.labels import tidy
from parallel_nn.data.limits import require_columns
from parallel_nn.data.tables import cells
from parallel_nn.errors import InputError

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 8_000
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)

csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole line is one field


@dataclass(slots=True)
class Record:
    line: int
    text: str
    width: int


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    rows: list[Record]
    sample: list[list[str]]
    """The tidied cells of the first rows."""
    notes: list[str]

    @property
    def width(self) -> int:
        return len(self.sample[0])


def find_layout(name: str, text: str, expected: frozenset[str], before: int) -> Layout:
    """`expected` are column names, in lower case, by which a header is known even above a single row.

    `before` is added to the numbers of lines.
    """
    lines = text.rstrip("\x1a").split("\n")
    filled = [line for line in islice(lines, 50 * _SAMPLE_ROWS) if line.strip() and not line.startswith("#")]
    require_columns(max((line.count(mark) + 1 for line in filled[:50] for mark in _SEPARATORS[:4]), default=0), name)
    separator = _separator(
        filled[: max(12, min(_SAMPLE_ROWS, 10 * _SAMPLE_CELLS // max(map(len, filled[:50] or "-"))))]
    )
    records = list(_records(lines, separator, before + 1))
    if not records:
        raise InputError(f"{name} has no rows. Give a table with data in it.")
    width = _usual(record.width for record in records[:_SAMPLE_ROWS] if not record.text.startswith("#"))
    require_columns(width, name)
    top = [_cells(record, separator) for record in records[: max(12, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))]]
    heading, first = _start(top, width, expected)
    header = None if heading is None else top[heading]
    if header is not None and len(header) == width - 1 and all(row[-1] for row in top[first:]):
        header = ["", *header]  # R gives the column of row names no heading
    rows, footer = _body(records[first:], None if heading is None else records[heading].text, separator, width)
    if not rows:
        raise InputError(f"{name} has a header and no rows. Give a table with data in it.")
    _require_width(name, rows, separator, width, header)
    skipped = [record for place, record in enumerate(records[:first]) if place != heading] + footer
    notes = []
    if skipped:
        lines_text = ", ".join(str(record.line) for record in skipped[:8])
        notes.append(f"Passed over line {lines_text} of {name}, as no part of the table: {listed([skipped[0].text])}.")
    if width == 1 and (empty := rows[-1].line - rows[0].line + 1 - len(rows)):
        notes.append(f"Passed over {empty:,} empty line(s) in {name}. Write NA where a value is missing.")
    sample = [_padded(_cells(row, separator), width) for row in rows[: len(top)]]
    return Layout(separator, header and _padded(header, width), rows, sample, notes)


def _padded(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _usual(widths: Iterator[int]) -> int:
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))[0]


def _reader(lines: list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(record: Record, separator: str) -> list[str]:
    return [tidy(cell) for cell in next(_reader([record.text], separator))]


def _separator(lines: list[str]) -> str:
    """The separator that gives most lines one width. Of equals the first wins: 1,5;2,5 has decimal commas."""

    def fit(separator: str) -> tuple[bool, float]:
        rows = list(_reader([line.strip(" ") for line in lines], separator))
        width = _usual(map(len, rows))
        share = sum(len(row) == width for row in rows) / max(1, len(rows))
        if separator == " " and not any(cells.is_number(cell) for row in rows[-1:] for cell in row):
            return False, 0
        return width > 1 and share > 0.4, min(share, 0.9) - 0.5 * (separator == " ")

    best = max(_SEPARATORS, key=fit)
    # One column of decimal commas under a heading of one cell.
    lone = best == "," and len(lines) > 1 and "," not in lines[0] and all(cells.is_number(line) for line in lines[1:])
    return best if fit(best)[0] and not lone else ";"


def _records(lines: list[str], separator: str, first: int) -> Iterator[Record]:
    """The records that are not empty, each of one line or, where a quoted cell runs on, of several."""
    blank = f' \t\u00a0"{separator}'
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    if not any('"' in line for line in lines):
        numbered = enumerate(lines, first)
        yield from [Record(n, line, line.count(separator) + 1) for n, line in numbered if line.strip(blank)]
        return
    reader, done = _reader([line + "\n" for line in lines], separator), 0
    for row in reader:
        if (text := "\n".join(lines[done : reader.line_num])).strip(blank):
            yield Record(first + done, text, len(row))
        done = reader.line_num


def _start(top: list[list[str]], width: int, expected: frozenset[str]) -> tuple[int | None, int]:
    """Which record is the header, if any, and which is the first row."""
    whole = [place for place, row in enumerate(top) if len(row) >= width - (width > 2)]
    padded = {place: _padded(top[place], width) for place in whole}
    for place in whole:
        if sum(cell.casefold() in expected for cell in top[place]) > min(width, len(expected)) / 2:
            return place, place + 1
    later = [padded[place] for place in whole[len(whole) // 2 :]]
    typed = [column for column in range(width) if _is_typed([row[column] for row in later])]
    if not typed:
        return _start_of_text([place for place in whole if 2 * sum(map(bool, top[place])) > width] or whole, padded)
    first = next((place for place in whole if _is_row(padded[place], typed, later)), whole[-1])
    names = {place: len(set(top[place]) - {""}) for place in whole if place < first}
    # A title fills only its first cell; a header may lack the first, above an index.
    above = [p for p, count in names.items() if 2 * count >= min(width, 8) + (width == 2 and bool(top[p][0]))]
    if _is_numbered_header(padded[first], [padded[place] for place in whole if place > first], bool(above)):
        return first, first + 1
    heading = max(above, key=lambda place: (names[place], place), default=None)
    while heading is not None and first - 1 in names and first - 1 > heading:
        if any(padded[first - 1][column] for column in typed):
            break
        first -= 1  # below the header, a row without its numbers is still a row
    return heading, first


def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or cells.is_date(cell)


def _is_typed(column: list[str]) -> bool:
    filled = [cell for cell in column[:10] if not cells.is_missing(cell)]
    return bool(filled) and 2 * sum(map(_is_value, filled)) > len(filled)


def _is_row(row: list[str], typed: list[int], later: list[list[str]]) -> bool:
    """Whether the cells that should be numbers or dates mostly are. Where all are empty, a title has no usual text."""
    filled = [row[column] for column in typed if row[column]]
    if not filled:
        return any(
            cell and cell == other[column] for column, cell in enumerate(row) for other in later if other is not row
        )
    values = sum(map(_is_value, filled))
    texts = sum(not cells.is_missing(cell) for cell in filled) - values
    return values >= texts and (values > 0 or any(cell in cells.MISSING for cell in filled))


def _start_of_text(places: list[int], rows: dict[int, list[str]]) -> tuple[int | None, int]:
    """Among text alone, the first row is a header unless its cells come again in their columns."""
    first, *rest = places
    again = sum(any(rows[place][column] == cell for place in rest) for column, cell in enumerate(rows[first]))
    return (None, first) if 2 * again > len(rows[first]) else (first, first + 1)


def _is_numbered_header(row: list[str], rest: list[list[str]], headed: bool) -> bool:
    """A header of numbers: 0,1,2 as pandas writes it, or rising ones such as wavelengths beside a word."""
    numbers = [value for cell in row if (value := cells.number(cell, "point")) is not None]
    # Below what may be a header, only the numbering above an index is taken for one, and that other line for a title.
    if not rest or (headed and (row[0] or len({other[0] for other in rest} - {""}) < len(rest))):
        return False
    counts = [cell for cell in row if cells.is_number(cell)] == [str(n) for n in range(len(numbers))]
    words = [column for column, cell in enumerate(row) if not _is_value(cell)]
    alone = [column for column in words if all(other[column] != row[column] for other in rest)]
    if counts and numbers and (len(numbers) >= 3 or alone or not all(map(str.isdecimal, rest[0]))):
        return len(numbers) > 1 or row[0] == "" or "." in rest[0][0]
    if headed:
        return False
    rising = len(numbers) >= 4 and (
        all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))
    )
    if rising and any(2 * len({other[column] for other in rest}) <= len(rest) for column in alone):
        return True  # the word heads a column of labels
    return 2 * len(alone) >= len(row) and any(
        _is_typed([other[column] for other in rest]) and not cells.is_missing(row[column]) for column in alone
    )


def _body(records: list[Record], header: str | None, separator: str, width: int) -> tuple[list[Record], list[Record]]:
    """The rows; and what stands among or below them without being one: comments, the header again, notes, totals."""
    rows: list[Record] = []
    others: list[Record] = []
    for record in records:
        foreign = record.text == header or (record.text.startswith("#") and record.width != width)
        (others if foreign else rows).append(record)
    while len(rows) > 1 and _is_footer(rows, separator, width):
        others.append(rows.pop())
    return rows, others


def _is_footer(rows: list[Record], separator: str, width: int) -> bool:
    """Whether the last row is a total or a remark. Text that the rows before it have too is a label."""
    row = _cells(rows[-1], separator)
    filled = [cell for cell in row if cell]
    remark = width > 1 and len(filled) <= 1 and not any(map(_is_value, filled)) and (len(row) < width or bool(row[0]))
    if not filled or not (remark or _SUMMARY.fullmatch(filled[0])):
        return remark
    return not any(filled[0] in _cells(other, separator) for other in rows[-_SAMPLE_ROWS:-1])


def _require_width(name: str, rows: list[Record], separator: str, width: int, header: list[str] | None) -> None:
    """A row may differ from the others only by empty cells at its end; a missing cell would shift those after it."""
    needed = width
    if header is not None and len(header) > width and any(header[width:]):
        raise InputError(
            f"{name}, line {rows[0].line}: the row has {width} cells and the header {len(header)}. Correct one of them."
        )
    if header is not None and not _padded(header, width)[-1]:
        needed = max((place + 1 for place, cell in enumerate(header) if cell), default=width)
        if len(header) < width and any(any(_cells(row, separator)[needed:]) for row in rows[:20]):
            width = needed
    for row in rows:
        if row.width < needed or (row.width > width and any(_cells(row, separator)[width:])):
            raise InputError(
                f"{name}, line {row.line}: the row has {row.width} cells where {width} are expected: "
                f"{listed([row.text])}. Correct it: put quotes around a cell with a separator in it, and leave "
                "a missing value empty."
            )

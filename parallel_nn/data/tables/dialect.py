"""How a table is spelt in a text file: its separator and decimal mark, its header, and which lines are its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, pairwise, takewhile
from typing import Any

from parallel_nn.data.dataset import Request, listed
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.limits import require_columns
from parallel_nn.data.tables import cells
from parallel_nn.errors import InputError

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_LINES, _SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 200, 8_000
_SUMMARY = re.compile(r"((grand |sub)?totals?( \(.*\))?|(?P<category>sum|average|mean)):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|mean|median|count|min(imum)?|max(imum)?|sd|std|std?\.? ?dev)\b\.?:?", re.IGNORECASE)
_UNITS = frozenset("s ms min h m mm cm km g kg K V A W kW kWh Hz Pa hPa m/s ppm -".split())  # noqa: SIM905
_KEYWORDS = cells.NO_NUMBER - {""} | {"True", "TRUE", "true", "False", "FALSE", "false"}
Row = list[str]

csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole line is one field


@dataclass(slots=True)
class Record:
    line: int
    text: str
    width: int


@dataclass
class Dialect:
    name: str
    separator: str
    closer: str
    """What stands at the end of every row, if anything."""
    decimal: str
    """Empty if nothing shows it."""
    width: int
    sample: list[Row]
    """The tidied cells of the first rows."""
    request: Request
    first_line: int
    """From here on, lines may be rows."""
    above: list[Record]
    """Titles, comments and units."""
    header: Row | None = None
    heading: str = "\0"
    """The header's line, which may come again among the rows."""
    preamble: tuple[str, ...] = ()

    @property
    def point(self) -> str:
        """The decimal mark that pandas may rely on. Between semicolons, 1.234 could well have thousands."""
        return {"point": ".", "comma": ","}.get(self.decimal, "" if self.separator == ";" else ".")

    @cached_property
    def has_keywords(self) -> bool:
        """Whether the first rows have a word for a gap, or one that pandas would take for a truth value."""
        return any(not _KEYWORDS.isdisjoint(row) for row in self.sample)


def find_dialect(name: str, text: str, request: Request, separator: str | None = None) -> Dialect:
    """The dialect that the start of a file shows. Later data's header is known by the training columns' names."""
    like, lines = request.like, text.rstrip("\x1a").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    separator, closer = (separator, "") if separator else _marks(name, lines)
    filled = (record for record in _records(lines, separator, closer, 1) if not _is_empty(record, separator))
    if not (records := list(islice(filled, 2 * _SAMPLE_ROWS))):
        raise InputError(f"{name} has no rows. Give a table with data in it.")
    width = _usual(record.width for record in records[:_SAMPLE_ROWS] if not record.text.startswith("#"))
    require_columns(width, name)
    count = max(12, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))
    top = [_cells(record, separator) for record in records[:count]]
    heading, first = (like and _known_start(top, width, like)) or _start(top, width)
    sample = [_padded(row, width) for row in top[first:] + [_cells(r, separator) for r in records[count:][:first]]]
    sample = sample or [[""] * width]
    decimal = _decimal(sample, separator, request)
    first_line = records[first - 1].line + records[first - 1].text.count("\n") + 1 if first else 1
    dialect = Dialect(name, separator, closer, decimal, width, sample, request, first_line, records[:first])
    if heading is not None:
        dialect.heading = dialect.above.pop(heading).text
        dialect.header = _header(name, top[heading], top[first:], width, records[heading].line)
        dialect.preamble = tuple(sorted(set().union(*top[heading + 1 : first])))
    return dialect


def rows_of(text: str, before: int, last: bool, dialect: Dialect) -> tuple[list[Record], list[Record]]:
    """The rows in a piece that has so many lines before it; and its comments, repeated headers, totals and notes."""
    rows, others, separator, width = list[Record](), list[Record](), dialect.separator, dialect.width
    like = dialect.request.like  # where each row gets an answer, a row of empty cells does too
    answered = bool(like and like.kind == "table" and like.columns and dialect.request.targets != "optional")
    for record in _records(text.rstrip("\x1a").split("\n"), separator, dialect.closer, before + 1):
        if _is_empty(record, separator):
            rows += [record] * (record.width >= width and (answered if width > 1 else record.text == '""'))
        elif record.text == dialect.heading or (record.text.startswith("#") and record.width != width):
            others.append(record)
        else:
            rows.append(record)
    end = len(rows)
    while last and end > 1:
        above = rows[max(0, end - _SAMPLE_ROWS) : end]
        if not (count := _statistics(above, dialect) or _is_footer(above, dialect)):
            break
        end -= count
    footer = [record for record in rows[end:] if not _is_empty(record, separator)]
    end += len(rows) - end == 1 and not footer  # several empty rows at the end are a spreadsheet's padding
    _require_width(rows[:end], dialect)
    return rows[:end], others + footer


def may_end_in_footer(text: str) -> bool:
    """Whether the last line could be a total with all its cells filled, or is not ended."""
    line = text[text.rfind("\n", 0, -1) + 1 :]
    return not text.endswith("\n") or bool(_SUMMARY.search(line) or _STATISTIC.search(line))


def _padded(row: Row, width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _usual(widths: Iterator[int]) -> int:
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))[0]


def _reader(lines: list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(record: Record, separator: str) -> list[str]:
    return cells.tidied(next(_reader([record.text], separator)))


def _marks(name: str, lines: list[str]) -> tuple[str, str]:
    """The separator, and the semicolon that ends most lines if they have no other."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    require_columns(max((line.count(mark) + 1 for line in lines[:50] for mark in _SEPARATORS[:4]), default=0), name)
    lines = lines[: max(12, min(_SAMPLE_ROWS, 10 * _SAMPLE_CELLS // max(map(len, lines[:50] or "-"))))]
    if 2 * sum(line.rstrip().endswith(";") and line.count(";") == 1 for line in lines) > len(lines):
        return _separator([line.rstrip().removesuffix(";") for line in lines]), ";"
    return _separator(lines), ""


def _separator(lines: list[str]) -> str:
    """The separator that gives most lines one width. Of equals the first wins: 1,5;2,5 has decimal commas."""

    text = "".join(lines)

    def fit(separator: str) -> tuple[bool, float]:
        if separator not in text:
            return False, 0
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


def _records(lines: list[str], separator: str, closer: str, first: int) -> Iterator[Record]:
    """The records, each of one line or, where a quoted cell runs on, of several. Blank lines are none."""
    lines = [line.rstrip().removesuffix(closer) for line in lines] if closer else lines
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    if not any('"' in line for line in lines):
        yield from (Record(n, line, line.count(separator) + 1) for n, line in enumerate(lines, first) if line)
        return
    reader, done = _reader([line + "\n" for line in lines], separator), 0
    for row in reader:
        if text := "\n".join(lines[done : reader.line_num]):
            yield Record(first + done, text, len(row))
        done = reader.line_num


def _is_empty(record: Record, separator: str) -> bool:
    return not record.text.lstrip(f' \t\u00a0"{separator}')


def _known_start(top: list[Row], width: int, like: Encoding) -> tuple[int | None, int] | None:
    """`_start` for later data, by the stored schema."""
    if not like.header or not (schema := like.schema):
        return None
    names = {cells.bare(name) for name in like.header if schema.headed} - {""}
    numeric = {cells.bare(name) for name in schema.inputs if name not in schema.texts}
    for place, row in enumerate(top):
        if len(row) >= width - 1 and len(names.intersection(map(cells.bare, row))) > min(width, len(names)) / 2:
            shifted = len(row) < width and bool(top[-1][-1])  # under R's header
            typed = [column + shifted for column, cell in enumerate(row[:width]) if cells.bare(cell) in numeric]
            units = takewhile(partial(_is_preamble, typed, schema.preamble, like.categories), top[place + 1 :])
            return place, place + 1 + len(list(units))
    is_row = len(top[0]) == width and like.categories.intersection(top[0]) and names.isdisjoint(map(cells.bare, top[0]))
    return (None, 0) if is_row else None


def _is_preamble(typed: list[int], stored: tuple[str, ...], categories: frozenset[str], row: Row) -> bool:
    words = any(row[column] not in cells.MISSING for column in typed if column < len(row))
    values = any(_is_value(cell) or cell[:1].isdigit() for cell in row)
    return categories.isdisjoint(row) and ((words and not values) or set(row) <= set(stored))


def _start(top: list[Row], width: int) -> tuple[int | None, int]:
    """Which record is the header, if any, and which is the first row."""
    whole = [place for place, row in enumerate(top) if len(row) >= width - (width > 2)]
    padded = {place: _padded(top[place], width) for place in whole}
    later = [padded[place] for place in whole[len(whole) // 2 :]]
    typed = [column for column in range(width) if _is_typed([row[column] for row in later])]
    if not typed:
        return _start_of_text([place for place in whole if 2 * sum(map(bool, top[place])) > width] or whole, padded)
    first = next((place for place in whole if _is_row(padded[place], typed, later)), whole[-1])
    heading = _heading({place: top[place] for place in whole if place < first}, width)
    if _is_numbered_header(padded[first], [padded[place] for place in whole if place > first], heading is not None):
        return first, first + 1
    return heading, first if heading is None else _first_row(padded, typed, heading, first)


def _heading(above: dict[int, Row], width: int) -> int | None:
    """Of the records above the data, the one with most names that are not units. A title has one."""
    names = {place: len(set(row) - {""}) for place, row in above.items()}
    full = [n for n, count in names.items() if 2 * count >= min(width, 8) + (width == 2 and bool(above[n][0]))]
    units = {n: all(not cell or cell[0] in "[(%\u00b0" or cell in _UNITS for cell in above[n]) for n in full}
    return max(full, key=lambda place: (names[place], -place if units[place] else place), default=None)


def _first_row(rows: dict[int, Row], typed: list[int], heading: int, first: int) -> int:
    """Below the header, a row without its numbers is still a row."""
    while first - 1 in rows and first - 1 > heading and not any(rows[first - 1][column] for column in typed):
        first -= 1
    return first


def _header(name: str, row: Row, below: list[Row], width: int, line: int) -> Row:
    row = row[1:] if row[0] == "#" and len(row) == width + 1 else row  # as NumPy writes it
    if any(row[width:]):
        raise InputError(f"{name}, line {line}: the header has {len(row)} cells and the rows {width}. Correct one.")
    # R gives the column of row names no heading.
    return ["", *row] if len(row) == width - 1 and all(other[-1] for other in below) else _padded(row, width)


def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or cells.is_date(cell)


def _is_typed(column: list[str]) -> bool:
    filled = [cell for cell in column[:10] if cell not in cells.NO_NUMBER]
    return bool(filled) and 2 * sum(map(_is_value, filled)) > len(filled)


def _is_row(row: Row, typed: list[int], later: list[Row]) -> bool:
    """Whether the cells that should be numbers or dates mostly are. Where all are empty, a title has no usual text."""
    filled = [row[column] for column in typed if row[column]]
    if not filled:
        return any(
            cell and cell == other[column] for column, cell in enumerate(row) for other in later if other is not row
        )
    values = sum(map(_is_value, filled))
    texts = sum(cell not in cells.NO_NUMBER for cell in filled) - values
    return values >= texts and (values > 0 or any(cell in cells.MISSING for cell in filled))


def _start_of_text(places: list[int], rows: dict[int, Row]) -> tuple[int | None, int]:
    """Among text alone, the first row is a header unless its cells come again in their columns."""
    first, *rest = places
    again = sum(any(rows[place][column] == cell for place in rest) for column, cell in enumerate(rows[first]))
    return (None, first) if 2 * again > len(rows[first]) else (first, first + 1)


def _is_numbered_header(row: Row, rest: list[Row], headed: bool) -> bool:
    """A header of numbers: 0,1,2 as pandas writes it, or rising ones such as wavelengths beside a word."""
    # Below what may be a header, only the numbering above an index is taken for one, and that other line for a title.
    if not rest or (headed and (row[0] or len({other[0] for other in rest} - {""}) < len(rest))):
        return False
    alone = [n for n, cell in enumerate(row) if not _is_value(cell) and all(other[n] != cell for other in rest)]
    numbers = list(filter(cells.is_number, row))
    counts = bool(numbers) and numbers == list(map(str, range(len(numbers))))
    if counts and (len(numbers) >= 3 or alone or not all(map(str.isdecimal, rest[0]))):
        return len(numbers) > 1 or row[0] == "" or "." in rest[0][0]
    return not headed and _heads_with_words(row, {column: [other[column] for other in rest] for column in alone})


def _heads_with_words(row: Row, below: dict[int, Row]) -> bool:
    """Whether a row's words, which are not among the cells `below` them, head labels or numbers."""
    numbers = [value for cell in row if (value := cells.number(cell, "point")) is not None]
    ordered = len(numbers) >= 4 and {(a > b) - (a < b) for a, b in pairwise(numbers)} in ({1}, {-1})
    if ordered and any(2 * len(set(column)) <= len(column) for column in below.values()):
        return True
    return 2 * len(below) >= len(row) and any(_is_typed(below[n]) and row[n] not in cells.NO_NUMBER for n in below)


def _statistics(rows: list[Record], dialect: Dialect) -> int:
    """How many of the last rows are a block such as Mean, SD, Max. One alone may be a name, and others categories."""
    like, words = dialect.request.like, (_cells(row, dialect.separator)[0] for row in reversed(rows))
    block = list(takewhile(_STATISTIC.fullmatch, words))
    if not 1 < len(set(block)) == len(block) < len(rows):
        return 0
    return len(block) * set(block).isdisjoint(chain(words, like.categories if like else ()))


def _is_footer(rows: list[Record], dialect: Dialect) -> bool:
    """Whether the last of some rows is empty, a total or a remark. Text that other rows have too is a category."""
    row, like = _cells(rows[-1], dialect.separator), dialect.request.like
    word, *others = [cell for cell in row if cell] or [""]
    if not word or (like and word in like.categories):
        return not word
    named = like and len(row) == dialect.width and not re.search(r"[\s:]|^[#*]", word)  # a row with only its id
    remark = dialect.width > 1 and not (others or _is_value(word) or named) and (len(row) < dialect.width or row[0])
    if not (summary := _SUMMARY.fullmatch(word)) and not remark:
        return False
    column = [_padded(_cells(other, dialect.separator), len(row))[row.index(word)] for other in rows[:-1]]
    return word not in column and not (summary and summary["category"] and _could_be_category(row, column))


def _could_be_category(row: Row, column: Row) -> bool:
    return all(row) and not _is_typed(column) and len(set(column)) < len(column)


def _require_width(rows: list[Record], dialect: Dialect) -> None:
    """A row may differ from the others only by empty cells at its end; a missing cell would shift those after it."""
    header, width = dialect.header or [], dialect.width
    needed = max((place + 1 for place, cell in enumerate(header) if cell), default=width)
    if len(next(_reader([dialect.heading], dialect.separator))) < width == len(header) > needed:
        width = needed  # cells beyond the header's end must be empty
    for row in rows:
        if row.width < needed or (row.width > width and any(_cells(row, dialect.separator)[width:])):
            raise InputError(
                f"{dialect.name}, line {row.line}: the row has {row.width} cells where {width} are expected: "
                f"{listed([row.text])}. Correct it: put quotes around a cell with a separator in it, and leave "
                "a missing value empty."
            )


def _decimal(sample: list[Row], separator: str, request: Request) -> str:
    """The mark that was given; or that the first rows show; or the training data's; or else nothing."""
    if given := (request.later if request.like else request.settings).decimal:
        return given
    if marks := cells.decimal_marks(list(chain.from_iterable(sample)))[0]:
        return "comma" if "comma" in marks and (len(marks) == 1 or separator != ",") else "point"
    stored = request.like and request.like.schema and request.like.schema.decimal
    return request.settings.decimal or ("comma" if (stored, separator) == ("comma", ";") else "")

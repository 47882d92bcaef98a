"""A table's named columns, each of which can be had as numbers or as text."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parallel_nn.data.arrays.packed import read_text
from parallel_nn.data.dataset import Request, listed, reading
from parallel_nn.data.labels import natural, tidy
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.layout import Layout, find_layout
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array


@dataclass
class Sheet:
    name: str
    columns: dict[str, Any]
    """A pandas series for each name, numeric where pandas could read all of it so."""
    place: Callable[[int], str]
    """Where a row is, for a message."""
    headed: bool = True
    decimal: str = "point"
    written: Callable[[int], Any] | None = None
    """Reads the column at a position again, as text."""
    notes: list[str] = field(default_factory=list)
    top: int = 0
    """Lines of the file above the first row."""
    _coded: dict[str, tuple[Array, list[str]]] = field(default_factory=dict)
    _numbers: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def coded(self, name: str) -> tuple[Array, list[str]]:
        """Each row's number among the column's different texts, and those texts, tidied and in natural order."""
        if name not in self._coded:
            column = self.columns[name]
            if self.written and (column.dtype.kind != "O" or column.hasnans):
                column = self.written(list(self.columns).index(name))
            codes, found = pd.factorize(column)
            texts = [tidy(str(value)) for value in found] + [""] * bool((codes < 0).any())
            ordered = sorted(set(texts), key=natural)
            number = {text: place for place, text in enumerate(ordered)}
            self._coded[name] = np.array([number[text] for text in texts])[codes], ordered
        return self._coded[name]

    def texts(self, name: str) -> Array:
        codes, texts = self.coded(name)
        return np.array(texts, object)[codes]

    def is_numeric(self, name: str) -> bool:
        """Whether most of the cells that are filled are numbers."""
        values, wrong = self._read_numbers(name)
        return not wrong.any() or wrong.sum() < (~np.isnan(values)).sum()

    def is_clean(self, name: str) -> bool:
        """Whether every cell is a number or missing."""
        return not self._read_numbers(name)[1].any()

    def numbers(self, name: str, way_out: str = "Correct it, or leave the column out with --ignore.") -> Array:
        """The column as float64, with NaN for a missing value."""
        values, wrong = self._read_numbers(name)
        if (wrong := wrong | np.isinf(values)).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self.place(row)}: column {name!r} has {listed([self.texts(name)[row]])} where a finite number "
                f"is expected. {way_out}"
            )
        return values

    def keys(self, name: str) -> Array:
        """A number for each row that is the same for equal cells, or -1 for a missing one."""
        if self.is_clean(name):
            return pd.factorize(self._read_numbers(name)[0])[0]
        codes, texts = self.coded(name)
        return np.where(np.array([text in cells.MISSING for text in texts])[codes], -1, codes)

    def find(self, wanted: Sequence[str], option: str) -> list[str]:
        """The columns that an option names: as written, in any letter case, or by number from 1."""
        for whole in (", ".join(wanted), ",".join(wanted)):  # the option was split at a comma within a name
            if len(wanted) > 1 and (name := self.named(whole)):
                return [name]
        names, found = list(self.columns), []
        for word in wanted:
            numbered = word.isdecimal() and len(word) < 9 and 1 <= int(word) <= len(names)
            if not (name := self.named(word) or (names[int(word) - 1] if numbered else None)):
                has = listed(names, 30) if self.headed else f"no header, so give a number from 1 to {len(names)}"
                raise InputError(f"{option} {word}: {self.name} has no such column. It has {has}.")
            found.append(name)
        return list(dict.fromkeys(found))

    def named(self, word: str) -> str | None:
        if word in self.columns:
            return word
        for plain in (lambda text: tidy(text).casefold(), lambda text: "".join(filter(str.isalnum, text.casefold()))):
            alike = [name for name in self.columns if plain(name) == plain(word)]
            if len(alike) == 1:
                return alike[0]
        return None

    def rename(self, names: Sequence[str]) -> None:
        self.columns = dict(zip(names, self.columns.values(), strict=True))
        self._coded, self._numbers = {}, {}

    def _read_numbers(self, name: str) -> tuple[Array, Array]:
        """The values, and a mask of the cells that hold something else."""
        column = self.columns[name]
        if column.dtype.kind in ("iuf" if self.written else "biuf"):
            return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
        if name not in self._numbers:
            codes, texts = self.coded(name)
            texts = cells.without_unit(texts)
            marks = cells.decimal_marks(texts)[0]
            mark = marks.pop() if len(marks) == 1 else self.decimal
            values = [np.nan if cells.is_missing(text) else cells.number(text, mark) for text in texts]
            self._numbers[name] = np.array(values, np.float64)[codes], np.array([v is None for v in values])[codes]
        return self._numbers[name]


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def distinct_names(source: str, header: Sequence[str]) -> list[str]:
    names = [name or unnamed(position) for position, name in enumerate(header)]
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"{source} has two columns named {twice!r}, and columns are matched by name. Rename one.")
    return names


def read_sheet(path: Path, request: Request) -> Sheet:
    return parse_sheet(path, read_text(path), request)


def parse_sheet(path: Path, text: str, request: Request, before: int = 0) -> Sheet:
    """The table in some text, `before` lines into a file. Columns with neither a name nor a value are left out."""
    header = request.like.header if request.like and request.like.header else ()
    with reading(path, "a table"):
        layout = find_layout(str(path), text, frozenset(name.casefold() for name in header), before)
        decimal = _decimal(path, layout, request)
        body = "\n".join(row.text for row in layout.rows).encode()

        def parsed(positions: Sequence[int], **options: Any) -> Any:
            return pd.read_csv(
                io.BytesIO(body),
                sep=layout.separator,
                names=range(max(row.width for row in layout.rows)),
                usecols=positions,
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                low_memory=False,
                **options,
            )

        if decimal == "comma" and layout.separator == ",":
            frame = parsed(range(layout.width), na_values=cells.MISSING, dtype=str)
        else:
            frame = parsed(range(layout.width), na_values=cells.MISSING, decimal="," if decimal == "comma" else ".")
    given = layout.header or [""] * layout.width
    used = [position for position in range(layout.width) if given[position] or frame[position].notna().any()]
    if not used:
        raise InputError(f"{path} has no values in it. Give a table with data.")
    names = distinct_names(str(path), [given[position] for position in used])
    lines = [row.line for row in layout.rows]
    return Sheet(
        str(path),
        {name: frame[position] for name, position in zip(names, used, strict=True)},
        lambda row: f"{path}, line {lines[row]}",
        layout.header is not None,
        decimal,
        lambda position: parsed([used[position]], dtype=str, na_filter=False)[used[position]],
        layout.notes,
        lines[0] - 1,
    )


def _decimal(path: Path, layout: Layout, request: Request) -> str:
    """The decimal mark that the first rows show; or else the one that was given; or else, in doubt, a question."""
    if request.settings.decimal and not request.like:
        return request.settings.decimal
    sample = dict.fromkeys(cell for row in layout.sample for cell in row)
    marks, doubtful = cells.decimal_marks(sample)
    if marks:
        return "comma" if "comma" in marks and (len(marks) == 1 or layout.separator != ",") else "point"
    if request.settings.decimal:
        return request.settings.decimal
    # With points only, 1.234 is in doubt where decimal commas are usual and other cells have no decimals at all.
    if doubtful and ("," in doubtful or (layout.separator == ";" and _mixes_whole(layout, doubtful))):
        line = next(row.line for row, sampled in zip(layout.rows, layout.sample, strict=False) if doubtful in sampled)
        raise InputError(
            f"{path}, line {line}: {doubtful} could have decimals or thousands. "
            "Give --decimal point or --decimal comma, or save the numbers without thousands marks."
        )
    return "point"


def _mixes_whole(layout: Layout, doubtful: str) -> bool:
    return any(doubtful in column and any(map(str.isdecimal, column)) for column in zip(*layout.sample, strict=True))

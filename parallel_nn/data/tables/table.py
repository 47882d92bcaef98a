"""A table's named columns, each of which can be had as numbers or as text, whatever file or frame they came from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parallel_nn.data.dataset import listed
from parallel_nn.data.labels import tidy
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.schema import Names, unnamed
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

_GLANCE = 200
"""So many cells settle most questions about a column."""


class Files(NamedTuple):
    """Of a table that was joined from a file for each recording: each row's file, and the files' names and labels."""

    of_row: Array
    names: list[str]
    labels: list[str] | None


@dataclass
class Table:
    name: str
    columns: dict[str, Any]
    """An array of NumPy or pandas for each name."""
    place: Callable[[int], str]
    """Where a row is, for a message."""
    headed: bool = True
    written: Callable[[int], Any] | None = None
    """Gives the column of numbers at a position as it was written, where "007" is not "7"."""
    files: Files | None = None
    matrix: Array | None = None
    """(columns, rows), in which the columns of numbers lie. The rows for text are free."""
    notes: list[str] = field(default_factory=list)
    # How it is spelt; see `Schema`.
    decimal: str = "point"
    """Empty if nothing has shown it."""
    date_format: str | None = None
    missing: Names = ()
    preamble: Names = ()
    units: dict[str, str] = field(default_factory=dict)
    _coded: dict[str, tuple[Array, list[str]]] = field(default_factory=dict)
    _numbers: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def coded(self, name: str) -> tuple[Array, list[str]]:
        """Each row's number among the column's different texts, and those texts, tidied. A missing code is ""."""
        if name not in self._coded:
            column = self.columns[name]
            codes, found = pd.factorize(
                self.written(list(self.columns).index(name)) if self.written and self.is_plain(name) else column,
                size_hint=_GLANCE,
            )
            written = found.tolist() if found.dtype == "str" else list(map(str, pd.Series(found)))
            texts = cells.tidied(written)
            if texts is not written or self.missing or codes.min() < 0:
                texts = ["" if text in self.missing and text != "none" else text for text in texts]
                merged, distinct = pd.factorize(np.array(texts + [""] * bool(codes.min() < 0), object))
                codes, texts = merged[codes], distinct.tolist()
            self._coded[name] = codes, texts
        return self._coded[name]

    def examples(self, name: str) -> list[str]:
        """Different texts from all over a column. Of many, such as names or dates, only these few are tidied."""
        some = () if name in self._coded else pd.unique(self.columns[name][:: max(1, len(self) // _GLANCE)])
        texts = cells.tidied(list(map(str, some))) if len(some) > _GLANCE / 2 else self.coded(name)[1]
        return texts[:: max(1, len(texts) // _GLANCE)]

    def texts(self, name: str) -> Array:
        codes, texts = self.coded(name)
        return np.array(texts, object)[codes]

    def is_plain(self, name: str) -> bool:
        """Whether pandas holds the column as numbers."""
        return self.columns[name].dtype.kind in "biuf"

    def is_numeric(self, name: str) -> bool:
        """Whether numbers are most of the filled cells, or nearly all the different ones, as beside many "<0.5"."""
        if self.is_clean(name):
            return True
        values, wrong = self._read_numbers(name)
        if not (found := ~np.isnan(values)).any() or wrong.sum() < found.sum():
            return bool(found.any())
        return len(np.unique(values[found])) > 10 * len(np.unique(self.coded(name)[0][wrong]))

    def is_clean(self, name: str) -> bool:
        """Whether every cell is a number or missing."""
        return self.is_plain(name) or not self._read_numbers(name)[1].any()

    def is_whole(self, name: str) -> bool:
        values = self._read_numbers(name)[0]
        if not self.is_clean(name) or 0 < float(values[0]) % 1 < 1:
            return False
        return not any((np.floor(part) < part).any() for part in (values[:_GLANCE], values))

    def numbers(self, name: str, way_out: str = f"Correct it, or give {setting('ignore')} with it.") -> Array:
        """The column as float64, with NaN for a missing value."""
        values, wrong = self._read_numbers(name)
        if wrong.any() or np.isinf(values).any():
            row = int((wrong | np.isinf(values)).argmax())
            raise InputError(
                f"{self.place(row)}: column {name!r} has {listed([self.texts(name)[row]])} where a finite number "
                f"is expected. {way_out}"
            )
        return values

    def keys(self, name: str) -> Array:
        """A number from 0 for each row that is the same for equal cells, or -1 for a missing one."""
        if self.is_clean(name):
            return pd.factorize(self._read_numbers(name)[0], size_hint=_GLANCE)[0]
        codes, texts = self.coded(name)
        if cells.MISSING.isdisjoint(texts):
            return codes
        filled = np.array([text not in cells.MISSING for text in texts])
        return np.where(filled, filled.cumsum() - 1, -1)[codes]

    def filled_keys(self, name: str) -> Array:
        if (keys := self.keys(name)).min() < 0:
            raise InputError(f"{self.place(int(keys.argmin()))}: column {name!r} is empty. Fill it in on every row.")
        return keys

    def joint_keys(self, names: Sequence[str]) -> Array:
        """`keys` for several columns together."""
        joint = self.keys(names[0]) if names else np.zeros(len(self), np.int64)
        for keys in map(self.keys, names[1:]):
            joint = pd.factorize(joint * (keys.max() + 2) + keys)[0]
        return joint

    def marks(self, name: str) -> Array:
        """A column of yes and no as 1 and 0, with 0 for a missing cell and -1 for anything else."""
        if self.is_clean(name):
            values = self._read_numbers(name)[0]
            return np.where(values == 1, 1, np.where((values == 0) | np.isnan(values), 0, -1))
        codes, texts = self.coded(name)
        return np.array([{"true": 1, "false": 0, "": 0}.get(text.lower(), -1) for text in texts])[codes]

    def distinct(self, name: str) -> int:
        return int(self.keys(name).max()) + 1

    def find(self, wanted: Sequence[str], option: str) -> Names:
        """The columns that an option names: as written, in any letter case, by number from 1, or as a range 17-20."""
        for whole in (", ".join(wanted), ",".join(wanted)):  # the option was split at a comma within a name
            if len(wanted) > 1 and (name := self.named(whole)):
                return (name,)
        names, found = list(self.columns), []
        for word in wanted:
            span = re.fullmatch(r"(\d{1,8})(?: ?- ?(\d{1,8}))?", word)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            name = word if word in self.columns else None if span else self.named(word)
            if name is None and not 1 <= first <= last <= len(names):
                has = listed(names, 30) if self.headed else f"no header, so give a number from 1 to {len(names)}"
                raise InputError(f"{setting(option)} {word}: {self.name} has no such column. It has {has}.")
            found += [name] if name else names[first - 1 : last]
        return tuple(dict.fromkeys(found))

    def named(self, word: str) -> str | None:
        if word in self.columns:
            return word
        for plain in (lambda text: tidy(text).casefold(), cells.bare):
            alike = [name for name in self.columns if plain(name) == plain(word)]
            if len(alike) == 1:
                return alike[0]
        return None

    def rename(self, names: Sequence[str]) -> None:
        self.columns = dict(zip(names, self.columns.values(), strict=True))
        self._coded, self._numbers = {}, {}

    def _read_numbers(self, name: str) -> tuple[Array, Any]:
        """The values, and a mask of the cells that hold something else."""
        wrong: Any
        if self.is_plain(name):
            values, wrong = np.asarray(self.columns[name], np.float64), np.False_
        else:
            values, wrong = self._numbers[name] = self._numbers.get(name) or self._numbers_in_text(name)
        gaps = [value for code in self.missing if (value := cells.number(code, "point")) is not None]
        return np.where(np.isin(values, gaps), np.nan, values) if gaps else values, wrong

    def _numbers_in_text(self, name: str) -> tuple[Array, Array]:
        some = self.examples(name)
        if len(some) > _GLANCE / 2 and not cells.unit_of(some) and not any(map(cells.is_number, some)):
            return np.broadcast_to(np.nan, len(self)), np.ones(len(self), bool)
        codes, texts = self.coded(name)
        marks, doubtful = (set(), "") if self.decimal else cells.decimal_marks(texts)
        if doubtful and not marks and ("," in doubtful or any(map(str.isdecimal, texts))):  # 1.234 only beside 987
            raise InputError(
                f"{self.place(int(np.argmax(codes == texts.index(doubtful))))}: {doubtful} could have decimals or "
                f"thousands. Give {setting('decimal')} point or comma, or save the numbers without thousands marks."
            )
        self.units[name] = self.units.get(name) or cells.unit_of(texts)
        read = cells.numbers(texts, self.units[name], self.decimal)
        return np.array(read, np.float64)[codes], np.array([value is None for value in read])[codes]


def distinct_names(source: str, header: Sequence[str]) -> list[str]:
    names = [name or unnamed(position) for position, name in enumerate(header)]
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"{source} has two columns named {twice!r}, and columns are matched by name. Rename one.")
    return names

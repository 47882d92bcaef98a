"""What one cell of a table spells: nothing, a number, a date or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from parallel_nn.data.labels import tidy

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "?", "<NA>"})
"""In any column."""
_NO_NUMBER = ("na", "n/a", "n.a.", "nan", "null", "none", "missing", "-", "--", ".", "\u2013", "\u2014")
NO_NUMBER = MISSING | {case(word) for word in _NO_NUMBER for case in (str.lower, str.upper, str.title)}
"""In a column of numbers; among text, "None" is a category like any other."""
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
MAGNITUDES = "K/M/B"
"""Stands for the unit of a column such as 950, 262.2K, 1.1M."""

_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9", "T": "e12"}
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", **dict.fromkeys("$\u20ac\u00a3\u00a5\u20b9")})
_ONES = str.maketrans("23456789", "1" * 8)
_GROUPED = r"\d{{1,3}}(?:{0}\d{{2}})*(?:{0}\d{{3}})+"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[+-]?) ?(?P<whole>\d+|(?!0){_GROUPED.format(groups)}|(?={point}\d))(?:{point}(?P<part>\d*))?"
        r"(?P<power>[eE][+-]?\d{1,4})? ?(?P<percent>%?)"
    )
    for mark, point, groups in (("point", r"\.", "[, '\u2019]"), ("comma", ",", "[. '\u2019]"))
}
_PLAIN_CELL = r"[+-]?[0-9]*+(?:{})?[0-9]*+(?:[eE][+-]?[0-9]+)?"
_PLAIN = {point: re.compile(r"{0}(?:\n{0})*+".format(_PLAIN_CELL.format(re.escape(point)))) for point in (".", ",", "")}
_UNIT = re.compile(r"[+-]?\d[\d.,]{0,30} ?((?:[^\W\d]|[\u00b0/]){1,8})")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/](\d\d?)([-/]\d\d?)?|\d{{4}}\.\d\d?\.\d\d?|\d\d?([-/.])\d\d?\4\d\d(\d\d)?"
    r"|\d\d?/\d{4}|\d{4}[- ]?[QMW]\d\d?"
    rf"|(\d\d?\.?[- ])?{_MONTH}[- ](\d\d?,? )?\d\d(\d\d)?|\d{{4}}[- ]{_MONTH}|\d\d?:\d\d(:[\d.]+)?)([T ,].*)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**16)
def words(name: str) -> list[str]:
    """The words of a column's name, in lower case and without a unit in brackets."""
    name = re.sub(r"[(\[].*", "", name) or name
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def bare(name: str) -> str:
    """What the different spellings of a column's name have in common."""
    return "".join(filter(str.isalnum, name.casefold()))


def are_plain(texts: Iterable[str], point: str) -> bool:
    """Whether pandas can read these tidied cells as numbers."""
    return _PLAIN[point].fullmatch("\n".join(set(texts) - NO_NUMBER)) is not None


def number(text: str, mark: str) -> float | None:
    """The value of a tidied cell as a spreadsheet shows it: 1,234.5 or 1.234,5, with a currency, a % or in brackets."""
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).strip()
    if text[:1] == "(" and text[-1:] == ")":
        text = "-" + text[1:-1].strip()
    elif text[-1:] == "-":
        text = "-" + text[:-1]
    if len(text) > 400 or not (found := _NUMBERS[mark].fullmatch(text)):
        return None
    whole = re.sub(r"\D", "", found["whole"])
    digits = f"{found['sign']}{whole or 0}.{found['part'] or 0}{found['power'] or ''}"
    return float(Decimal(digits).scaleb(-2)) if found["percent"] else float(digits)


def unit_of(texts: list[str]) -> str:
    """The unit that most of a column's different texts end in, as in "5.1 cm", or `MAGNITUDES`, or nothing."""
    texts = texts[:: len(texts) // 1000 + 1]
    units = Counter(found[1] for text in texts if (found := _UNIT.fullmatch(text.translate(_SIGNS))))
    unit, count = max(units.items(), key=lambda item: item[1], default=("", 0))
    if units.total() >= 3 and set(units) <= set(_POWERS) and (len(units) > 1 or sum(map(is_number, texts)) > 1):
        return MAGNITUDES
    return unit if count >= 3 and 2 * count > len(texts) else ""


def numbers(texts: list[str], unit: str, usual_mark: str) -> list[float | None]:
    """The values of a column's different texts: NaN for a missing one, and None for one that is no number."""
    if unit:
        endings = _POWERS if unit == MAGNITUDES else {unit: ""}
        ending = re.compile(rf"(?<=[\d.,]) ?({'|'.join(map(re.escape, endings))})$")
        texts = [ending.sub(lambda found: endings[found[1]], text) for text in texts]
    marks = decimal_marks(texts)[0]
    mark = marks.pop() if len(marks) == 1 else usual_mark or "point"
    return [float("nan") if text in NO_NUMBER else number(text, mark) for text in texts]


def is_number(text: str) -> bool:
    return (
        text.replace(".", "", 1).removeprefix("-").isdecimal()
        or number(text, "point") is not None
        or number(text, "comma") is not None
    )


def is_date(text: str) -> bool:
    return len(text) < 50 and _DATE.fullmatch(text) is not None


def decimal_marks(texts: list[str]) -> tuple[set[str], str]:
    """The decimal marks that some tidied cells can only be read with, and a cell that can be read with either."""
    shapes = "\n".join(texts).translate(_ONES).split("\n")  # which digit from 1 to 9 stands where decides nothing
    readings = {
        shape: [mark for mark in _NUMBERS if number(shape, mark) is not None]
        for shape in dict.fromkeys(shapes)
        if "." in shape or "," in shape
    }
    doubtful = [texts[shapes.index(shape)] for shape, marks in readings.items() if len(marks) > 1]
    sure = {marks[0] for marks in readings.values() if len(marks) == 1}
    return sure, max(doubtful, key=lambda text: "," in text, default="")


def tidied(texts: list[str]) -> list[str]:
    """`tidy` for many cells: the same list if, as usual, there is nothing to do."""
    joined = " ".join(texts)
    return texts if joined.isascii() and joined.isprintable() and "  " not in f" {joined} " else list(map(tidy, texts))

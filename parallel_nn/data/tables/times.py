"""Columns that tell the time, and the order that they give."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from parallel_nn.data.dataset import listed
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.sheets import Sheet
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_CLOCKS = {"date", "time", "datetime", "timestamp", "timestep", "step", "t", "ds", "period", "frame", "tick"}
_CALENDAR = {*_PARTS, "yr", "quarter", "week", "weekday", "dayofweek", "dayofyear"}
_MONTHS = {name: n for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_FORMATS = ("%m/%Y", "%b %Y", "%b-%Y", "%Y %b", "%Y-%b", "%YM%m", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f")
_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y", "%b-%y")


def words(name: str) -> list[str]:
    """The words of a column's name, in lower case and without a unit in brackets."""
    name = re.sub(r"[(\[].*", "", name) or name
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_clock_name(name: str) -> bool:
    return "".join(words(name)) in _CLOCKS or words(name) in (["time", "s"], ["time", "ms"], ["time", "index"])


def is_calendar_name(name: str) -> bool:
    return "".join(words(name)) in _CALENDAR


def holds_dates(sheet: Sheet, name: str) -> bool:
    if sheet.columns[name].dtype.kind in "iufb":
        return False
    texts = [text for text in sheet.coded(name)[1] if text not in cells.MISSING]
    sample = texts[:: max(1, len(texts) // 50)]
    return 2 * sum(map(cells.is_date, sample)) > len(sample)


def tells_time(sheet: Sheet, name: str) -> bool:
    """Whether a column of a series says when, and not what: by its name, its dates, or its steady climb."""
    if is_clock_name(name) or is_calendar_name(name) or holds_dates(sheet, name):
        return True
    if not sheet.is_clean(name) or len(sheet) < 3:
        return False
    values = sheet.numbers(name)
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if (_CLOCKS | _CALENDAR) & set(words(name)) and (steps >= 0).all():
        return True
    if name != next(iter(sheet.columns)) or not (steps > 0).all():
        return False
    years = values.min() >= 1000 and values.max() <= 2200 and steps.max() <= 1.2 * steps.min() and steps.max() <= 10
    return bool(_packed_dates(values) is not None or years or np.allclose(steps, steps[0], rtol=1e-3))


def moments(sheet: Sheet, name: str) -> Array | None:
    """A column as numbers that rise with time; None for text that cannot be read as dates."""
    if (missing := sheet.keys(name) < 0).any():
        raise InputError(f"{sheet.place(int(missing.argmax()))}: the time in column {name!r} is missing. Fill it in.")
    if sheet.is_numeric(name):
        values = sheet.numbers(name)
        dates = _packed_dates(values)
        return values if dates is None else dates
    return _dates(sheet, name, sheet.texts(name))


def joint_moments(sheet: Sheet, names: list[str]) -> Array | None:
    """The time that columns tell together: one that never repeats; year, month and so on; or a date and a clock."""
    for name in names:
        if len(names) == 1 or len(np.unique(sheet.keys(name))) == len(sheet):
            return moments(sheet, name)
    parts = {part: name for name in names if (part := "".join(words(name))) in _PARTS}
    if {"year", "month"} <= set(parts):
        months = sheet.texts(parts["month"])
        fields = {part: sheet.numbers(name) for part, name in parts.items() if sheet.is_clean(name)}
        named = [_MONTHS.get(month[:3].lower(), np.nan) for month in months]
        return _seconds(pd.to_datetime(pd.DataFrame({"day": 1, "month": named, **fields}), errors="coerce"))
    texts = [name for name in names if holds_dates(sheet, name)]
    return _dates(sheet, texts[0], sheet.texts(texts[0]) + " " + sheet.texts(texts[1])) if len(texts) == 2 else None


def _seconds(dates: pd.Series) -> Array | None:
    return None if dates.isna().any() else dates.to_numpy("datetime64[us]").astype(np.int64) / 1e6


def _parsed(texts: Array, form: str) -> Array | None:
    return _seconds(pd.to_datetime(pd.Series(texts), format=form, errors="coerce", utc=True).dt.tz_localize(None))


def _packed_dates(values: Array) -> Array | None:
    """Numbers such as 19580329 or 195803, as seconds."""
    for form, low, high in (("%Y%m%d", 1e7, 3e7), ("%Y%m", 1.5e5, 2.2e5)):
        if low < values.min() and values.max() < high and (values % 1 == 0).all():
            return _parsed(values.astype(np.int64).astype(str), form)
    return None


def _dates(sheet: Sheet, name: str, texts: Array) -> Array | None:
    if (exact := _parsed(texts, "ISO8601")) is not None:
        return exact
    if all(re.fullmatch(r"\d{4}[- ]?Q[1-4]", text) for text in texts):
        return np.array([int(text[:4]) + int(text[-1]) / 4 for text in texts])
    with warnings.catch_warnings(action="ignore"):
        forms = [guess_datetime_format(text, dayfirst=day) for text in (texts[0], texts[-1]) for day in (False, True)]
    found = {
        form: seconds
        for form in dict.fromkeys([*filter(None, forms), *_FORMATS, *_SHORT_YEARS])
        if _parsed(texts[:1], form) is not None and (seconds := _parsed(texts, form)) is not None
    }
    steady = [seconds for seconds in found.values() if (np.diff(seconds) >= 0).all() or (np.diff(seconds) <= 0).all()]
    if steady:  # 01/02 and 01/03 are a month apart if that makes the steps even
        return min(
            steady, key=lambda seconds: np.ptp(np.diff(seconds)) / (np.ptp(seconds) or 1) if len(seconds) > 1 else 0
        )
    readings = [seconds for form, seconds in found.items() if "%y" not in form]  # no sorting across a guessed century
    if any(not np.array_equal(np.argsort(readings[0], kind="stable"), np.argsort(r, kind="stable")) for r in readings):
        raise InputError(
            f"{sheet.place(0)}: dates such as {listed(texts[:1])} in column {name!r} could have the day or the month "
            "first, and the order of the rows depends on it. Write them as 2024-12-31."
        )
    return readings[0] if readings else None

"""Columns that tell the time, and the order that they give."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from parallel_nn.data.dataset import listed
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.cells import words
from parallel_nn.data.tables.schema import Names
from parallel_nn.data.tables.table import Table
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

HOUR, DAY, MONTH, YEAR = 3600, 86400, 31 * 86400, 372 * 86400
"""In seconds, and long enough to hold any of their parts."""
_PARTS = {"year": YEAR, "yr": YEAR, "quarter": 3 * MONTH, "month": MONTH, "week": 7 * DAY, "day": DAY}
_PARTS |= {"dayofyear": DAY, "hour": HOUR, "hr": HOUR, "minute": 60, "second": 1, "weekday": 0, "dayofweek": 0}
_CLOCKS = {"date", "time", "datetime", "timestamp", "timestep", "step", "t", "ds", "period", "frame", "tick"}
_DURATIONS = {"elapsed", "ms", "millis", "sec", "secs", "second", "seconds", "minutes"}
_MONTHS = {name: n for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_FORMATS = ("%m/%Y", "%b %Y", "%b-%Y", "%Y %b", "%Y-%b", "%YM%m")
_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y", "%b-%y")
_TIME_OF_DAY = r"(?i)^(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?([ap]m)?$"
_YEAR = r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)"
_QUARTER = r"^(?=.*(\d{4}))(?=.*Q([1-4]))[\dQ /-]{6,7}$"


def is_clock_name(name: str) -> bool:
    return "".join(words(name)) in _CLOCKS or words(name) in (["time", "s"], ["time", "ms"], ["time", "index"])


def is_calendar_name(name: str) -> bool:
    return "".join(words(name)) in _PARTS


def holds_dates(table: Table, name: str) -> bool:
    texts = [] if table.is_plain(name) else table.examples(name)
    sample = [text for text in texts[:: max(1, len(texts) // 50)] if text not in cells.MISSING]
    return 2 * sum(map(cells.is_date, sample)) > len(sample)


def is_time(table: Table, name: str) -> bool:
    return is_clock_name(name) or is_calendar_name(name) or holds_dates(table, name)


def is_dated(table: Table, name: str) -> bool:
    """Whether a column tells the time by itself, as no hour does."""
    return holds_dates(table, name) or is_clock_name(name) or words(name) in (["year"], ["yr"])


def holds_timestamps(table: Table, name: str) -> bool:
    """Whether numbers run one way and are named as a time, are Unix times or, without a header, tick evenly."""
    values = table.numbers(name) if table.is_clean(name) else np.zeros(0)
    if len(values) < 3 or not is_steady(values[:100]) or not is_steady(values):
        return False
    ticks = not table.headed and values[1] - values[0] not in (0, 1) and np.allclose(np.diff(values, 2), 0, atol=1e-6)
    return bool(ticks or values[0] > 1e9 or {*_CLOCKS, *_DURATIONS} & set(words(name)))


def tells_time(table: Table, name: str) -> bool:
    """Whether a column of a series says when, and not what: by its name, its dates, or its steady climb."""
    if is_time(table, name) or len(table) < 3:
        return is_time(table, name)
    if not table.is_clean(name):  # dates in some other spelling still have a year in them
        texts = table.coded(name)[1]
        return len(texts) == len(table) and all(re.search(_YEAR, text) for text in texts[:50])
    values = table.numbers(name)
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if not (steps >= 0).all():
        return False
    ticks = values.min() > 1e9 and 2 * np.count_nonzero(steps == np.median(steps)) > len(steps) and np.median(steps) > 0
    if ticks or {*_CLOCKS, *_PARTS} & set(words(name)):  # ticks are Unix times, or packed as 202412312359
        return True
    if name != next(iter(table.columns)):
        return False
    years = values.min() >= 1000 and values.max() <= 2200 and steps.max() <= 10
    if not steps.all():
        return bool(years and set(steps) == {0, 1})
    return bool(_packed_dates(values) is not None or np.allclose(steps, steps[0], rtol=0.2 if years else 1e-3))


def is_steady(times: Array, slips: float = 0) -> bool:
    """Whether times run one way, but for that share of their changes."""
    steps = np.diff(times)
    return bool(
        min(np.count_nonzero(~(steps >= 0)), np.count_nonzero(~(steps <= 0))) <= slips * np.count_nonzero(steps)
    )


def moments(table: Table, names: Names) -> Array | None:
    """Numbers that rise with the time that some columns tell together; None if they hold only words.

    It is the sum of a date, a clock and named parts such as the hour. Other numbers each divide its smallest step.
    """
    enough = [name for name in names if holds_dates(table, name) and table.distinct(name) == len(table)]
    terms, others = _terms(table, (enough[0],) if enough and not _is_clock(table, enough[0]) else names)
    if not terms and not others:
        return None
    times = np.sum(list(terms.values()), axis=0) if terms else others.pop(0)
    for values in others:
        if len(steps := np.diff(np.unique(times))) < len(table) - 1:
            times = times + (values - values.min()) / (np.ptp(values) + 1) * (steps.min() if len(steps) else 1)
    if list(terms) == ["clock"] and is_steady(past_midnight := np.unwrap(times, period=DAY)):
        return past_midnight
    return _over_clock_change(times) if "date" in terms else times


def _terms(table: Table, names: Names) -> tuple[dict[str | float, Array], list[Array]]:
    """The "date", the "clock" and each named part under its length, all in seconds; and the other numbers."""
    terms, others = dict[str | float, Array](), []
    for name in names:
        unit = {**_PARTS, "date": DAY}.get("".join(words(name))) if len(names) > 1 else None
        if unit == 0 or (read := _column(table, name)) is None:
            continue
        values, kind = read
        if kind != "number":
            terms.setdefault(kind, values)
        elif unit:
            packed = unit == HOUR and values.max() >= 100  # 1530 is half past three
            terms.setdefault(unit, unit * (values // 100 + values % 100 / 60 if packed else values))
        else:
            others.append(values)
    if "date" not in terms and {YEAR, MONTH} <= set(terms):
        months = np.rint((terms[YEAR] + terms[MONTH]) / MONTH - 1970 * 12 - 1).astype(np.int64).view("datetime64[M]")
        terms["date"] = months.astype("datetime64[s]").astype(np.int64) + (terms.get(DAY, DAY) - DAY * 1.0)
    repeated = _repeated(terms)
    return {kind: values for kind, values in terms.items() if kind not in repeated}, others


def _repeated(terms: dict[str | float, Array]) -> list[str | float]:
    """The terms that others hold already, as a date holds its month."""
    if "date" in terms and (terms["date"] % DAY).any():
        return ["clock", *_PARTS.values()]
    return [unit for unit in _PARTS.values() if ("date" if unit >= DAY else "clock") in terms]


def _over_clock_change(times: Array) -> Array:
    """Times in which the hour that comes twice, in a night of either hemisphere's autumn, keeps the file's order."""
    way = -1 if times[-1] < times[0] else 1
    onward = times[::way]
    steps = np.diff(onward)
    back = np.flatnonzero(steps <= 0)
    when = pd.to_datetime(onward[back + 1], unit="s", errors="coerce")
    if not 0 < len(back) <= np.ptp(times) / (300 * DAY) + 1 or (steps[back] + HOUR != np.median(steps)).any():
        return times
    if not (when.month.isin((3, 4, 9, 10, 11)) & (when.hour <= 3)).all():
        return times
    held = np.maximum.accumulate(onward)
    return (held + (np.arange(len(held)) - np.searchsorted(held, held)) * np.median(steps) / (2 * HOUR))[::way]


def _column(table: Table, name: str) -> tuple[Array, str] | None:
    """A column as a "date" or a "clock" in seconds, or as a "number"; None for words, such as those for seasons."""
    table.filled_keys(name)
    if table.is_numeric(name):
        dates = _packed_dates(table.numbers(name))
        return (table.numbers(name), "number") if dates is None else (dates, "date")
    codes, texts = table.coded(name)[0], pd.Series(table.coded(name)[1], dtype=object)
    if all(re.match(_QUARTER, text) for text in texts):
        return (texts.str.extract(_QUARTER).to_numpy(np.float64) @ [1, 1 / 4])[codes], "number"
    if not texts[:50].str.contains(r"\d").any() or texts[:50].str.fullmatch(r"\w\d\d?").all():
        parts = texts.str[:3].str.lower().map(_MONTHS).fillna(pd.to_numeric(texts.str[1:], errors="coerce"))  # May, Q1
        return (parts.to_numpy(np.float64)[codes], "number") if is_calendar_name(name) and not parts.hasnans else None
    if _is_clock(table, name):
        clock = texts.str.extract(_TIME_OF_DAY)
        hours, minutes, seconds = (clock[part].astype(float) for part in range(3))
        hours = hours.where(clock[3].isna(), hours % 12 + 12 * (clock[3].str.lower() == "pm"))
        return (hours * HOUR + minutes * 60 + seconds.fillna(0)).to_numpy()[codes], "clock"
    if (dates := _parsed(texts, "ISO8601")) is None:
        dates = _dates(table, name, texts.str.replace(r"(?<=[ T]\d\d)\.(\d\d)\.(\d\d)$", r":\1:\2", regex=True))
    return dates[codes], "date"


def _is_clock(table: Table, name: str) -> bool:
    """Whether a column holds times of day. 07.10.20 may be a date, unless the name or a minute 00 says otherwise."""
    texts, named = table.coded(name)[1], bool({"time", "hour"} & set(words(name)))
    fits = all(re.match(_TIME_OF_DAY, text) for text in texts)
    return fits and (named or any(":" in text or re.search(r"\b00\.", text) for text in texts))


def _parsed(texts: Array, form: str) -> Array | None:
    dates = pd.to_datetime(pd.Series(texts), format=form, errors="coerce", utc=True).dt.tz_localize(None)
    return None if dates.hasnans else dates.to_numpy("datetime64[us]").astype(np.int64) / 1e6


def _packed_dates(values: Array) -> Array | None:
    """Numbers such as 19580329, 195803 or 29031958, as seconds."""
    years = {"%Y%m%d": values // 1e4, "%Y%m": values // 100, "%d%m%Y": values % 1e4, "%m%d%Y": values % 1e4}
    for form, year in years.items():
        if year.min() >= 1500 and year.max() < 2200 and values.min() > 1e5 and (values % 1 == 0).all():
            texts = np.char.zfill(values.astype(np.int64).astype(str), 6 if form == "%Y%m" else 8)
            if (seconds := _parsed(texts, form)) is not None:
                return seconds
    return None


def _dates(table: Table, name: str, texts: pd.Series) -> Array:
    """A column's different dates, in seconds. Whether the day or the month is first follows from their order."""
    with warnings.catch_warnings(action="ignore"):
        forms = [guess_datetime_format(texts.iloc[end], dayfirst=day) for end in (0, -1) for day in (False, True)]
    found = {
        form: seconds
        for form in dict.fromkeys(filter(None, [table.date_format, "ISO8601", *forms, *_FORMATS, *_SHORT_YEARS]))
        if _parsed(texts[:1], form) is not None and (seconds := _parsed(texts, form)) is not None
    }
    steady = [form for form, seconds in found.items() if is_steady(seconds)]
    sure = steady or [form for form in found if "%y" not in form or form == table.date_format]  # or the century is not
    if table.date_format not in sure:
        if not steady and len({np.argsort(found[form], kind="stable").tobytes() for form in sure}) != 1:
            cause = "could have the day or the month first" if sure else "cannot all be read"
            raise InputError(
                f"{table.place(0)}: dates such as {listed(texts[:1].tolist())} in column {name!r} {cause}, and the "
                f"order of the rows depends on it. Write them as 2024-12-31, or give {setting('ignore')} {name!r} "
                "to take the rows in the order of the file."
            )
        # 01/02 and 01/03 are a month apart if that makes the steps even.
        table.date_format = min(
            sure, key=lambda f: np.ptp(np.diff(found[f])) / np.ptp(found[f]) if np.ptp(found[f]) else 0
        )
    return found[str(table.date_format)]

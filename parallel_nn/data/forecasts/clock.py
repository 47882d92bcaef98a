"""When a series' rows come: the step between them, the times after the last, and the calendar's cycles."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parallel_nn.models.patterns import Array

DAY, WEEK, YEAR = 86_400, 7 * 86_400, 365.2425 * 86_400
"""In seconds."""
LEAST_BUSINESS_DAYS = 10
_SPELLINGS = ("%Y-%m", "%Y%m", "%Y%m%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S")


@dataclass(frozen=True)
class Clock:
    unit: Literal["number", "second", "business day", "month"]
    """With any but a number, times are seconds since 1970."""
    step: float
    in_utc: bool = False
    """Whether the dates came with a time zone."""

    @classmethod
    def of(cls, before: Array, after: Array, dated: bool) -> Clock | None:
        """The clock that most often leads from a time `before` to the time `after`."""
        if not len(before):
            return None
        step = float(np.quantile(after - before, 0.5, method="lower"))
        if not dated:
            return cls("number", step)
        months = round(step / (YEAR / 12))
        if months and abs(step - months * YEAR / 12) < 2.5 * DAY and np.mean((after - before) == 4 * WEEK) < 0.5:
            return cls("month", months)
        if step == DAY and len(before) >= LEAST_BUSINESS_DAYS and np.is_busday(_days(after)).all():
            return cls("business day", 1)
        return cls("second", step)

    @property
    def seconds(self) -> float:
        """The mean length of a step; 0 where times are only numbers."""
        return self.step * {"number": 0, "second": 1, "business day": WEEK / 5, "month": YEAR / 12}[self.unit]

    def cycles(self) -> list[float]:
        """Those of the day, the week and the year, in seconds, that last for more than a step."""
        return [cycle for cycle in (DAY, WEEK, YEAR) if 0 < 2 * self.seconds <= cycle]

    def ticks(self, before: Array, after: Array) -> Array:
        """How many steps lie between times, to the nearest."""
        if self.unit == "business day":
            return np.busday_count(_days(before), _days(after))
        return np.rint((after - before) / (self.seconds or self.step)).astype(np.int64)

    def later(self, times: Array, ticks: Array) -> Array:
        """The times so many steps after these. A month's last day leads to other months' last days."""
        if self.unit in ("number", "second"):
            return times + ticks * self.step
        days = _days(times)
        if self.unit == "business day":
            return times + DAY * (np.busday_offset(days, ticks, roll="backward") - days).astype(np.int64)
        month = days.astype("M8[M]")
        then = month + ticks * int(self.step)
        last_day = (then + 1).astype("M8[D]") - 1
        same_day = np.minimum(then.astype("M8[D]") + (days - month), last_day)
        is_last = (days + 1).astype("M8[M]") != month
        return times + DAY * (np.where(is_last, last_day, same_day) - days).astype(np.int64)

    def spelt(self, times: Array, example: str, example_time: float) -> list[str]:
        """Times as text: like the `example` if that is a number, a quarter or a form of ISO 8601, else in ISO 8601."""
        if self.unit != "number":
            return _spelt_dates(times, example, example_time, self.in_utc)
        ticks = self.ticks(np.array(example_time), times).tolist()
        if quarter := re.fullmatch(r"(\d{4})(\W?Q)([1-4])", example):
            counts = [4 * int(quarter[1]) + int(quarter[3]) - 1 + tick for tick in ticks]
            return [f"{count // 4}{quarter[2]}{count % 4 + 1}" for count in counts]
        if re.fullmatch(r"-?\d+([.,]\d+)?", example):
            return [f"{time:.14g}" for time in times.tolist()]
        return [f"{example}{tick:+}" for tick in ticks]


def as_dates(times: Array) -> Array:
    return np.rint(times * 1e6).astype(np.int64).view("M8[us]")


def _days(times: Array) -> Array:
    return (times // DAY).astype(np.int64).astype("M8[D]")


def _spelt_dates(times: Array, example: str, example_time: float, in_utc: bool) -> list[str]:
    import pandas as pd

    dates = pd.DatetimeIndex(as_dates(np.append(times, example_time)))
    if in_utc:
        return [date.isoformat() for date in dates[:-1].tz_localize("UTC")]
    form = next((form for form in _SPELLINGS if dates[-1].strftime(form) == example), None)
    return (dates.strftime(form) if form else dates.astype(str)).tolist()[:-1]

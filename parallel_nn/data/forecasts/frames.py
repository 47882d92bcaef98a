"""Series from Python as one table: a data frame with its index, a list of series, or an array with named roles."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.errors import InputError

SERIES = "series"
"""The column that numbers the series of a list."""


def as_table(x: Any, request: Request) -> tuple[Any, Request]:
    """x as a data frame, if it is more than one series of columns that are all forecast a step at a time."""
    settings, like = request.settings, request.like
    has_roles = settings.sequence or settings.known or settings.keep or (settings.target and not like)
    if _is_many(x, bool(settings.horizon or has_roles)):
        return _stacked(x, request), replace(request, settings=replace(settings, sequence=(SERIES,)))
    if like and like.schema and type(x) is np.ndarray and x.ndim == 2 and like.schema.columns == _names(x.shape[1]):
        return _frame(x, request), request  # as the training array, with the columns that were not used
    is_frame = hasattr(x, "iloc")
    if (is_frame and (has_roles or settings.horizon)) or (has_roles and not like):
        return _frame(x, request), request
    return x.sort_index(kind="stable") if _has_dates(x) else x, request


def _stacked(series: Any, request: Request) -> pd.DataFrame:
    frames = [_frame(each, request) for each in series]
    if any(list(frame.columns) != list(frames[0].columns) or SERIES in frame.columns for frame in frames):
        raise InputError(f"The series of X must have the same columns, and none named {SERIES!r}.")
    return pd.concat(frames, keys=range(len(frames)), names=[SERIES]).reset_index(SERIES)


def with_index(data: Dataset, x: Any) -> Dataset:
    """One series that tells no time, with the dates of its index if it has those."""
    if data.times is not None or not _has_dates(x) or not x.index.is_unique or x.index.hasnans:
        return data
    dates = (x.index.to_timestamp() if isinstance(x.index, pd.PeriodIndex) else x.index).sort_values()
    return replace(data, times=dates.to_numpy("M8[us]").astype(np.int64) / 1e6, ids=dates.astype(str).tolist())


def _has_dates(x: Any) -> bool:
    return hasattr(x, "iloc") and isinstance(x.index, pd.DatetimeIndex | pd.PeriodIndex)


def _is_many(x: Any, is_expected: bool) -> bool:
    """Items of one length could be the steps of one series, and are so unless a keyword suggests otherwise."""
    if isinstance(x, np.ndarray):
        return x.ndim == 3 and is_expected and len(x) > 1
    if not isinstance(x, list | tuple) or not len(x) or not all(np.ndim(each) for each in x):
        return False
    return len(set(map(len, x))) > 1 or np.ndim(x[0]) > 1 or (is_expected and hasattr(x[0], "ndim"))


def _frame(x: Any, request: Request) -> pd.DataFrame:
    like = request.like
    if not hasattr(x, "columns"):
        values = np.asarray(x)
        if values.ndim not in (1, 2):
            raise InputError(f"A series is (steps,) or (steps, columns), and X has one of shape {values.shape}.")
        values = values.reshape(len(values), -1)
        names: tuple[Any, ...] = _names(values.shape[1]) if values.shape[1] > 1 else (getattr(x, "name", None),)
        if like and len(like.columns or ()) == len(names) == 1:
            names = like.outputs
        x = pd.DataFrame(values, x.index if hasattr(x, "iloc") else None, [name or "y" for name in names])
    if isinstance(x.index, pd.PeriodIndex):
        x = x.to_timestamp()
    if _has_dates(x) and x.index.name is None:
        x = x.rename_axis("time")
    if levels := [name for name in x.index.names if name is not None and name not in x.columns]:
        x = x.reset_index(levels)
    return x


def _names(columns: int) -> tuple[str, ...]:
    return tuple(f"y{n + 1}" for n in range(columns))

"""One long series as windows, each with the row that follows it. Nothing here looks ahead in time."""

from dataclasses import replace
from typing import Any

import numpy as np

from parallel_nn.data.arrays.stacks import Stack, require_finite
from parallel_nn.data.dataset import Dataset, Loaded, Need, Split
from parallel_nn.data.encoding import Column, Encoding
from parallel_nn.data.sequences.gaps import carried_forward
from parallel_nn.data.sequences.windows import take_windows
from parallel_nn.data.splits import held_count, validation_count
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns

_JUDGED_ROWS = 5000


def default_window(values: Array) -> int:
    """As many steps as a linear autoregression on the training rows finds useful, and at least 12 if it can be."""
    values = values[np.isfinite(values.sum(axis=1))][-_JUDGED_ROWS:]
    least, most = max(1, min(12, len(values) // 3)), min(64, len(values) // 5)
    return least if most <= least else max(least, *(_useful_lags(column, most) for column in values.T[:16]))


def _useful_lags(series: Array, most: int) -> int:
    """The order p <= most that minimises the corrected AIC, n log(RSS) + n (n + p + 1) / (n - p - 3).

    All orders are fitted to the same n rows by one QR factorisation, whose last column holds what each lag explains.
    """
    series = series / (abs(series).max() or 1)
    series = (series - series.mean()) / (series.std() or 1)
    lagged = np.lib.stride_tricks.sliding_window_view(series, most + 1)[:, ::-1]
    rows, orders = len(lagged), np.arange(most + 1)
    triangle: Any = np.linalg.qr(np.column_stack([np.ones(rows), lagged[:, 1:], lagged[:, 0]]), mode="r")
    explained = triangle[1:, -1] ** 2
    left = np.maximum(np.cumsum(explained[::-1])[::-1], 1e-12 * rows)  # below this, only rounding is left to explain
    return int(np.argmin(np.log(left) + (rows + orders + 1) / (rows - orders - 3)))


def fit(data: Dataset, validation: float = 0.0) -> Split:
    """Training windows from the start of the series, and with --holdout test windows for its last rows."""
    settings = data.settings
    if settings.train_per_class:
        raise InputError("--train-per-class needs classes, and a series has none. Use --holdout to test on its end.")
    if settings.split == "random":
        raise InputError(f"A series is always tested on its end. Leave out {setting('split')}.")
    data = _to_last_value(data)
    values, known = _filled(data, np.empty((0, data.values.shape[1])))
    end = len(values) - (held_count(settings.holdout, len(values), "rows") if settings.holdout else 0)
    window = settings.window or default_window(values[:end])
    train = _windows(values, _ends(data, values[:end], known, window, 0)[:: settings.stride], window)
    names = data.columns or tuple(f"y{n + 1}" if values.shape[1] > 1 else "y" for n in range(values.shape[1]))
    encoding = Encoding(
        *("series", "forecast", train.shape, (), names),
        columns=tuple(map(Column, data.columns)) if data.columns else None,
        schema=data.schema,
        settings=replace(settings, window=window, holdout=None, split=None),
        tail=tuple(map(tuple, values[end - window : end].tolist())),
        tail_times=() if data.times is None else tuple(data.times[max(0, end - window - 1) : end].tolist()),
    )
    test = None
    if end < len(values):
        ends = _ends(data, values, known, window, end)
        test = Loaded(_windows(values, ends, window), data.names(ends))
    notes = [] if settings.window else [f"Each forecast looks back {window} steps; --window changes that."]
    notes = [*data.notes, *notes, *_gap_notes(data, known)]
    return Split(train, test, encoding, tuple(notes), validation_count(validation, len(train)), data.files)


def apply(data: Dataset, encoding: Encoding, targets: Need, sequel: bool = False) -> Loaded:
    """A window for each row that has enough before it. `sequel`: without times, take it to follow the training rows."""
    window, past = encoding.shape[0], _past(data, encoding, sequel)
    values, known = _filled(data, past)
    ends = _ends(data, values, known | (targets == "ignored"), window, len(past))
    patterns = _windows(values, ends, window)
    notes = [*data.notes, *_gap_notes(data, known)]
    if len(past):
        notes.append(f"{data.name} continues the training series, so its first forecasts look back into that.")
    else:
        notes.append(f"The first {window} rows of {data.name} are only looked back on, not forecast.")
    if (
        sequel
        and data.times is not None
        and encoding.tail_times
        and data.times[ends[0] - len(past)] <= encoding.tail_times[-1]
    ):
        notes.append(f"{data.name} does not lie wholly after the training rows, so its error may flatter the model.")
    patterns = replace(patterns, y=None) if targets == "ignored" else patterns
    return Loaded(patterns, data.names(ends - len(past)), (), tuple(notes), data.files)


def last_window(data: Dataset, encoding: Encoding) -> Array:
    values = _filled(_to_last_value(data), _past(data, encoding, False))[0][-encoding.shape[0] :]
    if len(values) < encoding.shape[0] or np.isnan(values).any():
        have = int((~np.isnan(values).any(axis=1)).sum())
        raise InputError(
            f"A forecast looks back {encoding.shape[0]} steps, and {data.name} has {have}. Give more rows."
        )
    return values


def _to_last_value(data: Dataset) -> Dataset:
    """The series without the rows at its end that have no value yet: the forecast starts at the first of them."""
    values = data.values.array()
    end = len(values) - int(np.isnan(values[::-1]).all(axis=1).argmin())
    if end < len(values):
        data.notes.append(f"The last {len(values) - end:,} row(s) of {data.name} have no value; forecasts start there.")
    return replace(
        data, values=Stack.of(data.name, values[:end]), times=None if data.times is None else data.times[:end]
    )


def _past(data: Dataset, encoding: Encoding, sequel: bool) -> Array:
    """The rows that come just before the data: the end of the training series, or none."""
    if data.values.shape[1] != encoding.shape[1]:
        raise InputError(f"{data.name} has {data.values.shape[1]} columns; the model forecasts {encoding.shape[1]}.")
    if data.times is not None and len(encoding.tail_times) > 1:
        sequel = 0 < data.times[0] - encoding.tail_times[-1] <= 1.5 * np.diff(encoding.tail_times).max()
    return np.array(encoding.tail if sequel else (), np.float64).reshape(-1, encoding.shape[1])


def _filled(data: Dataset, past: Array) -> tuple[Array, Array]:
    """The rows with their gaps filled from the left, and a mask of those that had no gap."""
    values = np.concatenate([past, data.values.array()], dtype=np.float64)
    require_finite(data.name, np.where(np.isnan(values), 0, values)[len(past) :])
    return carried_forward(values, np.array([0, len(values)])), np.isfinite(values.sum(axis=1))


def _ends(data: Dataset, values: Array, known: Array, window: int, first: int) -> Array:
    """The rows from `first` on that can be forecast: measured, and with a whole window before them."""
    first = max(first, int(np.isnan(values).any(axis=1).sum()) + window)
    ends = first + np.flatnonzero(known[first : len(values)])
    if not len(ends):
        raise InputError(
            f"{data.name} leaves no row to forecast after a window of {window} steps. "
            "Give a longer series, or a smaller --window or --holdout."
        )
    return ends


def _windows(values: Array, ends: Array, window: int) -> Patterns:
    return Patterns(take_windows(values, ends - window, window), values[ends])


def _gap_notes(data: Dataset, known: Array) -> list[str]:
    if known.all():
        return []
    return [
        f"{data.name} has gaps in {int((~known).sum()):,} row(s). In a window a gap repeats the value before it; "
        "as a target it is neither trained on nor scored."
    ]

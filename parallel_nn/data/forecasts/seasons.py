"""How far back the training rows repeat themselves, and how far back they matter."""

from typing import Any

import numpy as np

from parallel_nn.data.forecasts.clock import Clock
from parallel_nn.models.patterns import Array

JUDGED_ROWS, JUDGED_SERIES, JUDGED_COLUMNS = 5000, 200, 16
LONGEST_PERIOD, MOST_PERIODS = 2016, 3
"""A week in steps of five minutes."""
CLEAR_DIP, CALENDAR_DIP = 0.6, 0.85
"""A period's lag differs this much less than some shorter lag. Less is asked of one that the calendar suggests."""
LONGER_GAIN, CALENDAR_GAIN = 0.85, 0.95
"""A longer period must leave at most this share of what the shorter ones leave."""


def periods(series: list[Array], clock: Clock | None) -> tuple[int, ...]:
    """The seasons' lengths in steps, shortest first: the lags at which the variogram dips.

    The calendar's cycles are tried on two periods of rows. Any other lag needs three, and a dip that chance would not
    give.
    """
    lengths = [len(values) for values in series]
    differences, pairs = _variogram(series, min(LONGEST_PERIOD + 1, max(lengths) // 2 + 1))
    peaks = np.maximum.accumulate(differences)
    chance = 3 / np.sqrt(np.maximum(pairs, 1))
    lags = np.arange(len(differences))
    is_dip = (3 * lags <= max(lengths)) & (differences < np.minimum(CLEAR_DIP, 1 - 2 * chance) * peaks)
    cycles = [cycle / clock.seconds for cycle in clock.cycles()] if clock else []
    suggested = [lag for steps in cycles if (lag := _calendar_lag(differences, steps))]
    found: list[int] = []
    for lag in sorted({*suggested, *lags[2:-1][is_dip[2:-1]].tolist()}):
        left = min((differences[period] for period in found), default=np.inf)
        if lag in suggested:
            is_period = differences[lag] < CALENDAR_GAIN * left
        else:
            is_lowest = differences[lag] == _near(differences, lag).min() and not any(
                abs(lag - each) <= lag / 8 for each in suggested
            )
            is_period = is_lowest and differences[lag] < (LONGER_GAIN - chance[lag]) * left - 1e-3
        if is_period:  # a shorter lag that does not divide it was only a likeness within the season
            found = [*(period for period in found if period in suggested or lag % period == 0), lag]
    return tuple(found[:MOST_PERIODS])


def _calendar_lag(differences: Array, steps: float) -> int | None:
    """The whole number of steps for a cycle of the calendar, if the variogram dips there. A year may be 364 days."""
    lags = [
        lag for lag in (round(steps), *[round(steps) - 1] * (steps > 300 and steps % 1 > 0.1)) if lag < len(differences)
    ]
    if not lags:
        return None
    lag = min(lags, key=lambda lag: differences[lag])
    peak, lowest = differences[:lag].max(), _near(differences, lag).min()
    return lag if differences[lag] < min(CALENDAR_DIP * peak, lowest + (peak - lowest) / 4) else None


def _near(differences: Array, lag: int) -> Array:
    return differences[max(2, lag - lag // 4) : lag + lag // 4 + 2]


def _variogram(series: list[Array], most: int) -> tuple[Array, Array]:
    """For each lag k <= most, the variance of y[t] - y[t - k] as a share of y's, and how many pairs show it.

    Each series' straight trend is taken out first. Sums over pairs are correlations, and so are found by FFT.
    """
    squares, pairs = np.zeros(most + 1), np.zeros(most + 1)
    for values in (column for each in series[:JUDGED_SERIES] for column in each.T[:JUDGED_COLUMNS]):
        values = values[-max(JUDGED_ROWS, 4 * most) :]
        times = np.flatnonzero(is_there := ~np.isnan(values))
        if len(times) < 4 or not np.ptp(values[times]):
            continue
        y = np.zeros(len(values))
        y[times] = (values[times] - values[times[0]]) / np.ptp(values[times])
        y[times] -= np.polyval(np.polyfit(times, y[times], 1), times)
        if y.std() > 1e-9:
            size, y = len(values) + most, y / y[times].std()
            ones, first, second = (np.fft.rfft(each, size) for each in (is_there, y, y * y))
            squares += np.fft.irfft(2 * (ones * second.conj()).real - 2 * abs(first) ** 2, size)[: most + 1]
            pairs += np.rint(np.fft.irfft(abs(ones) ** 2, size)[: most + 1])
    return np.where(pairs > 0, np.round(squares / np.maximum(pairs, 1), 9), 2.0), pairs


def default_window(values: Array) -> int:
    """As many steps as a linear autoregression on the training rows finds useful, and at least 12 if it can be."""
    values = values[np.isfinite(values.sum(axis=1))][-JUDGED_ROWS:]
    least, most = max(1, min(12, len(values) // 3)), min(64, len(values) // 5)
    columns = values.T[:JUDGED_COLUMNS]
    return least if most <= least else max(least, *(_useful_lags(column, most) for column in columns))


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

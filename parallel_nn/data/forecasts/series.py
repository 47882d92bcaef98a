"""From a dataset of series to a panel: its columns as inputs, its clock, and the training rows that it continues."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parallel_nn.data.arrays.stacks import Stack, require_finite
from parallel_nn.data.dataset import Dataset, listed
from parallel_nn.data.encoding import Column, Encoding
from parallel_nn.data.forecasts.clock import Clock, as_dates
from parallel_nn.data.forecasts.panel import ADDED, Panel
from parallel_nn.data.forecasts.recipe import Recipe, Tail
from parallel_nn.data.tables.columns import encode_columns
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

AT = "@"
"""In a row's id, it stands between the series and the time."""
OTHER_STEP = 1.5
LATEST_DATE = 1e10
"""In seconds since 1970: the year 2286."""
_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)$")


class Series(NamedTuple):
    """Series as a model reads them."""

    panel: Panel
    clock: Clock | None
    data: Dataset | None
    """What was read. None for the last training rows alone."""

    def times_as_text(self, panel: Panel, rows: Array) -> list[str]:
        """The times of rows of this panel or of its excerpts: as the data has them, or else in the same manner."""
        texts, sources = [""] * len(rows), panel.sources[rows]
        if self.clock and (added := np.flatnonzero(sources == ADDED)).size:
            example, example_time = "0", 0.0
            if self.data and self.data.times is not None:
                example, example_time = time_as_written(self.data, -1), float(self.data.times[-1])
            spelt = self.clock.spelt(panel.times[rows[added]], example, example_time)
            for place, text in zip(added.tolist(), spelt, strict=True):
                texts[place] = text
        for place in np.flatnonzero(sources != ADDED).tolist() if self.data and self.clock else ():
            texts[place] = time_as_written(self.data, sources[place])  # type: ignore[arg-type]
        return texts


def time_as_written(data: Dataset, row: int) -> str:
    return str(row if data.ids is None else data.ids[row]).rpartition(AT)[2]


def panel_of(data: Dataset, columns: tuple[Column, ...] | None, targets: int) -> Panel:
    """The dataset's own rows. A column of text gives an input for each of its categories in `columns`."""
    values = np.asarray(data.values.array(), np.float64)
    require_finite(data.name, np.where(np.isnan(values), 0, values))
    if columns and any(column.categories is not None for column in columns):
        if tuple(data.categories) != tuple(column.name for column in columns if column.categories is not None):
            raise InputError(f"{data.name} lacks the text in {listed([c.name for c in columns if c.categories])}.")
        inputs = [
            values[:, [place]] if column.categories is None else encode_columns(data, values, (column,))[0]
            for place, column in enumerate(columns)
        ]
        values = np.concatenate(inputs, axis=1)
    starts, rows = np.array([0, len(values)]) if data.starts is None else data.starts, np.arange(len(values))
    names = [""] if data.starts is None else [name.rpartition(AT)[0] for name in data.names(starts[:-1])]
    times = rows - np.repeat(starts[:-1], np.diff(starts)) if data.times is None else data.times
    return Panel(values, targets, starts, tuple(names), times.astype(np.float64), rows)


def clock_of(data: Dataset, panel: Panel, rows: Array | None = None) -> Clock | None:
    """The clock that the data's times, or those of the rows in a mask, follow."""
    if data.times is None:
        return None
    follows = np.diff(panel.owners) == 0 if rows is None else (np.diff(panel.owners) == 0) & rows[1:]
    clock = Clock.of(panel.times[:-1][follows], panel.times[1:][follows], _is_dated(data))
    return clock and replace(clock, in_utc=bool(_ZONE.search(time_as_written(data, -1))))


def _is_dated(data: Dataset) -> bool:
    """Whether the times are seconds since 1970: read so, they give the years that are written."""
    assert data.times is not None
    rows = np.linspace(0, len(data.times) - 1, 9, dtype=int)
    if abs(data.times[rows]).max() > 10 * LATEST_DATE or data.times[rows].max() > LATEST_DATE:
        return False
    written = [time_as_written(data, row) for row in rows]
    years = [str(year)[-2:] for year in as_dates(data.times[rows]).astype("M8[Y]")]
    is_plain = all(text == f"{time:.15g}" for text, time in zip(written, data.times[rows], strict=True))
    return not is_plain and 2 * sum(year in text for year, text in zip(years, written, strict=True)) > len(rows)


def on_the_clock(data: Dataset, panel: Panel, recipe: Recipe, columns: tuple[Column, ...] | None) -> Panel:
    """The panel with skipped times filled in, if the recipe asks for that, and a first value for each known input."""
    if recipe.clock and (skips := np.flatnonzero((panel.ticks(recipe.clock) > 1) & (panel.sources != ADDED))).size:
        effect = "Those times count as gaps" if recipe.fills_skips else "Each row still counts as one step"
        first = data.names(panel.sources[skips])[0]
        data.notes.append(f"{data.name} skips time in {len(skips):,} place(s), first after {first!r}. {effect}.")
    if recipe.clock and recipe.fills_skips:
        panel = panel.without_skips(recipe.clock)
    if recipe.known and columns:
        usual = np.array([column.fill for column in columns for _ in column.inputs])[-recipe.known :]
        values, firsts = panel.values.copy(), (panel.starts[:-1], slice(-recipe.known, None))
        values[firsts] = np.where(np.isnan(values[firsts]), usual, values[firsts])
        panel = replace(panel, values=values)
    return panel


def later_series(data: Dataset, encoding: Encoding, sequel: bool = False) -> Series:
    """Later data, behind the training rows that it continues. `sequel`: without times, take it to continue them."""
    recipe = encoding.forecast
    assert recipe
    width = len(encoding.columns or encoding.outputs)
    if data.values.shape[1] != width:
        raise InputError(f"{data.name} has {data.values.shape[1]} columns; the model reads {width}.")
    panel = panel_of(data, encoding.columns, len(encoding.outputs))
    clock = clock_of(data, panel)
    if recipe.horizon:
        _require_same_clock(data, clock if len(panel.times) > 3 * len(panel.names) else None, recipe)
    has_times, firsts = data.times is not None and recipe.clock is not None, panel.times[panel.starts[:-1]]
    tails, continued = {tail.series: tail for tail in recipe.tails}, {}
    for name, first in zip(panel.names, firsts.tolist(), strict=True):
        if name in tails and (_continues(tails[name], first, recipe) if has_times else sequel):
            continued[name] = tails[name]
    if continued and data.times is None:
        counted = np.array([continued[name].times[-1] + 1 if name in continued else 0 for name in panel.names])
        panel = replace(panel, times=panel.times + counted[panel.owners])
    panel = panel.after(continued)
    if data.times is None:
        return Series(on_the_clock(data, panel, replace(recipe, clock=None), encoding.columns), None, data)
    clock = recipe.clock if recipe.horizon and recipe.clock else clock_of(data, panel) or recipe.clock
    return Series(on_the_clock(data, panel, replace(recipe, clock=clock), encoding.columns), clock, data)


def training_tails(encoding: Encoding) -> Series:
    """The last training rows, which the model holds."""
    recipe = encoding.forecast
    assert recipe
    none, names = np.empty(0), tuple(tail.series for tail in recipe.tails)
    values, starts = np.empty((0, len(recipe.tails[0].values[0]))), np.zeros(len(names) + 1, np.int64)
    empty = Panel(values, len(encoding.outputs), starts, names, none, none.astype(np.int64))
    return Series(empty.after(dict(zip(names, recipe.tails, strict=True))), recipe.clock, None)


def first_untrained(series: Series, recipe: Recipe) -> Array:
    """For each series, the first row after those that a training series of its name had."""
    panel, lasts = series.panel, {tail.series: tail.times[-1] for tail in recipe.tails}
    if (series.clock is None) != (recipe.clock is None):
        return panel.starts[1:]
    is_trained = panel.times <= np.array([lasts.get(name, -np.inf) for name in panel.names])[panel.owners]
    if set(panel.names) == {""} != set(lasts):  # it may be any of the training series
        is_trained = panel.times <= max(lasts.values())
    return panel.starts[:-1] + np.bincount(panel.owners[is_trained], minlength=len(panel.names))


def _continues(tail: Tail, first: float, recipe: Recipe) -> bool:
    assert recipe.clock
    longest = np.diff(tail.times).max(initial=recipe.clock.seconds or recipe.clock.step)
    return bool(0 < first - tail.times[-1] <= OTHER_STEP * longest)


def _require_same_clock(data: Dataset, clock: Clock | None, recipe: Recipe) -> None:
    if recipe.calendar and (data.times is None or not _is_dated(data)):
        raise InputError(f"The model reads the calendar, and {data.name} has no dates. Give it the column of times.")
    if clock and recipe.clock and recipe.fills_skips:
        ratio = (clock.seconds or clock.step) / (recipe.clock.seconds or recipe.clock.step)
        if not 1 / OTHER_STEP < ratio < OTHER_STEP:
            raise InputError(
                f"The rows of {data.name} are {ratio:.3g} times as far apart in time as the training rows. "
                "Give rows at the same interval."
            )


def with_rows(data: Dataset, rows: Array) -> Dataset:
    """The values of these rows alone, as a table."""
    return replace(data, values=Stack.of(data.name, data.values.array()[rows]), starts=None)

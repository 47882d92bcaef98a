"""The part of a run's page that draws its forecasts, their intervals and the baseline over the truth."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from parallel_nn.data.forecasts import fitting, patterns
from parallel_nn.data.forecasts.clock import as_dates
from parallel_nn.data.forecasts.recipe import Rule
from parallel_nn.data.forecasts.rules import baselines
from parallel_nn.data.forecasts.series import Series, first_untrained
from parallel_nn.data.loading import load_series
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs import forecasting
from parallel_nn.jobs.forecasting import Trial, recipe_of
from parallel_nn.jobs.mistakes import recorded_place
from parallel_nn.models.patterns import Array
from parallel_nn.reports.page import embedded
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import ForecastErrors

SHARE = 0.9
MOST_PANELS, MOST_ROWS = 4, 240
FORECAST, BASELINE = "#0072b2", "#d55e00"
WIDTH = 10.5
"""Of a figure, in inches."""


@dataclass(frozen=True)
class ForecastSection:
    scores: ForecastErrors
    by_step: str | None
    """The picture of the errors at each step ahead."""
    picture: str | None = None
    caption: str = ""
    remark: str = ""
    """Why there is no picture."""


def forecast_section(run: Run, run_file: Path, data: str | None) -> ForecastSection | None:
    """None for a run that is no tested forecast. Its series are read from `data`, or from where training found them."""
    scores = run.assessment
    if not isinstance(scores, ForecastErrors):
        if data and run.encoding.forecast:
            raise InputError(f"{run_file} holds no tested forecasts to show. Leave out {setting('data')}.")
        return None
    section = ForecastSection(scores, embedded(_by_step(scores)) if len(scores.rmse_per_step) > 1 else None)
    try:
        figure, caption = over_the_truth(_tested(run, data or recorded_place(run, run_file), scores), scores)
    except InputError as error:
        if data:
            raise
        way_out = f"Give the series that were tested with {setting('data')}."
        return replace(section, remark=f"The forecasts cannot be drawn. {error.message} {way_out}")
    return replace(section, picture=embedded(figure), caption=caption)


def _tested(run: Run, source: str, scores: ForecastErrors) -> Trial:
    recipe, series = recipe_of(run), load_series(source, run.encoding, sequel=bool(run.sources.test))
    panel = series.panel
    firsts = fitting.first_scored(series, recipe)[0] if run.sources.test else first_untrained(series, recipe)
    rows = int((panel.measured & (np.arange(len(panel.values)) >= firsts[panel.owners])).sum())
    if rows != scores.patterns:
        raise InputError(f"{source} has {rows:,} rows to test on, and the run was tested on {scores.patterns:,}.")
    return Trial(run, series, firsts)


def over_the_truth(tested: Trial, scores: ForecastErrors) -> tuple[Figure, str]:
    """A panel for each of a few series or targets, and a caption that says what is left out."""
    run, panel, recipe = tested.run, tested.series.panel, recipe_of(tested.run)
    horizon, caption = recipe.horizon or 1, list[str]()
    origins = fitting.origins_from(panel, tested.firsts, recipe, horizon)
    every = [(number, target) for number in np.unique(panel.owners[origins]) for target in range(panel.targets)]
    shown = [every[place] for place in np.unique(np.linspace(0, len(every) - 1, MOST_PANELS, dtype=int))]
    try:
        widths = forecasting.widths(tested, horizon, SHARE, caption.append)
        caption.append(f"The band is the {SHARE:.0%} interval that the errors on the test rows give.")
    except InputError:
        widths = None
        caption.append("The test rows are too few to give an interval.")
    rule = next(rule for rule in baselines(recipe) if str(rule) == scores.baseline)
    across, count = 1 + (len(shown) > 2), max(1, MOST_ROWS // horizon)
    figure = Figure(figsize=(WIDTH, 3.2 if len(shown) == 1 else 4.4), layout="constrained")
    for place, (number, target) in enumerate(shown, 1):
        axes = figure.add_subplot(-(-len(shown) // across), across, place)
        _draw(axes, tested, origins[panel.owners[origins] == number][-count:], target, rule, widths)
        axes.set_ylabel(run.encoding.outputs[target], parse_math=False)
        axes.set_title(panel.names[number], loc="left", fontsize="medium", parse_math=False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    if np.bincount(panel.owners[origins]).max() > count:
        caption.append(f"Only the last {count:,} forecasts are drawn.")
    if len(shown) < len(every):
        caption.append(f"These are {len(shown)} of {len(every):,} series, evenly spaced.")
    first = f"A forecast of {horizon} steps starts every {horizon} rows." if horizon > 1 else "Each is one step ahead."
    return figure, " ".join([first, *caption])


def _draw(axes: Any, tested: Trial, origins: Array, target: int, rule: Rule, widths: Array | None) -> None:
    series, panel, recipe = tested.series, tested.series.panel, recipe_of(tested.run)
    number, horizon = panel.owners[origins[0]], recipe.horizon or 1
    ahead, rows = forecasting.outlook(tested.run, series, origins, horizon), origins[:, None] + np.arange(horizon)
    is_inside = rows < panel.ends[number]
    lead_in = max(2 * horizon, rows.size // 5)
    past = np.arange(max(panel.starts[number], origins[0] - lead_in), rows[is_inside].max() + 1)
    times, baseline = _times(series, rows[is_inside]), patterns.describe(panel, origins, recipe).baselines[rule]
    marker = "." if len(times) < 30 else ""
    axes.plot(_times(series, past), panel.values[past, target], color="0.15", linewidth=1, label="truth")
    axes.plot(times, ahead.values[is_inside, target], color=FORECAST, marker=marker, label="forecast")
    if widths is not None:
        lower, upper = (bound[is_inside, target] for bound in forecasting.bounds(ahead, widths))
        axes.fill_between(times, lower, upper, color=FORECAST, alpha=0.18, linewidth=0, label=f"{SHARE:.0%} interval")
    axes.plot(times, baseline[is_inside, target], "--", color=BASELINE, linewidth=1, label=f"baseline: {rule}")
    if times.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    _tidy(axes)


def _times(series: Series, rows: Array) -> Array:
    times = series.panel.times[rows]
    return as_dates(times) if series.clock and series.clock.seconds else times


def _by_step(scores: ForecastErrors) -> Figure:
    figure = Figure(figsize=(WIDTH / 2, 2.6), layout="constrained")
    axes, steps = figure.subplots(), np.arange(len(scores.rmse_per_step)) + 1
    axes.plot(steps, np.array(scores.rmse_per_step, float), ".-", color=FORECAST, label="forecast")
    axes.plot(steps, np.array(scores.baseline_rmse_per_step, float), ".--", color=BASELINE, label="baseline")
    axes.set(xlabel="steps ahead", ylabel="RMSE", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    _tidy(axes)
    return figure


def _tidy(axes: Any) -> None:
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)

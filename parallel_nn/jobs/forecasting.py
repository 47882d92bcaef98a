"""Going past the end of some series, and judging by earlier errors how far off that may be."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from parallel_nn.data.dataset import listed
from parallel_nn.data.forecasts import fitting, patterns
from parallel_nn.data.forecasts.clock import Clock
from parallel_nn.data.forecasts.panel import Panel
from parallel_nn.data.forecasts.recipe import Recipe
from parallel_nn.data.forecasts.rules import in_units, mean
from parallel_nn.data.forecasts.series import Series, first_untrained, later_series
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs import prediction, training
from parallel_nn.models.patterns import Array
from parallel_nn.storage.runs import Run

MOST_STEPS = 1_000_000
TRIAL_SHARE, ENOUGH_ROWS = 0.25, 200
"""Errors are measured on rows that were not trained on: this share of all, unless there are so many."""
TRIAL_ORIGINS, TRIAL_ROWS = 2000, 1_000_000
"""At most so many origins are tried, with so many rows around them in all."""
LEAST_ORIGINS = 3
"""Fewer say too little about a step ahead."""
MOST_MARGIN = 0.25
"""Of the share that an interval may miss."""

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Forecast:
    """Each member has an entry for each row: the steps of the first series, then those of the next."""

    series: list[str] | None
    """None for a model of one series."""
    steps: Array
    """From 1."""
    times: Array | None
    times_as_text: list[str] | None
    clock: Clock | None
    values: Array
    """(rows, targets), as are the bounds."""
    lower: Array | None = None
    upper: Array | None = None


class Outlook(NamedTuple):
    """Forecasts from some origins."""

    excerpts: Panel
    """A series for each origin, with the true values."""
    rows: Array
    """(origins, steps): the forecast rows' places in the excerpts."""
    values: Array
    """(origins, steps, targets)"""
    scale: Array
    least: Array | float

    @property
    def truth(self) -> Array:
        return self.excerpts.values[self.rows, : self.excerpts.targets]


class Trial(NamedTuple):
    """A model, and the rows of some series that it was not trained on."""

    run: Run
    series: Series
    firsts: Array
    """The first such row of each series."""


def forecast(run: Run, series: Series, steps: int | None, interval: float | None, tell: Tell) -> Forecast:
    """The rows that follow each series' last target; as many as the horizon if `steps` is None."""
    recipe, panel = recipe_of(run), series.panel
    steps = (recipe.horizon or 1) if steps is None else steps
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"{setting('steps')} must be from 1 to {MOST_STEPS:,}, not {steps}.")
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"{setting('interval')} is a share between 0 and 1, such as 0.9; not {interval:g}.")
    origins = last_origins(run, series, steps, tell)
    ahead = outlook(run, series, origins, steps)
    rows, shape = ahead.rows.ravel(), (ahead.rows.size, panel.targets)
    result = Forecast(
        [name for name in ahead.excerpts.names for _ in range(steps)] if any(panel.names) else None,
        np.tile(np.arange(steps) + 1, len(origins)),
        ahead.excerpts.times[rows] if series.clock else None,
        series.times_as_text(ahead.excerpts, rows) if series.clock else None,
        series.clock,
        ahead.values.reshape(shape),
    )
    if interval is None:
        return result
    lower, upper = bounds(ahead, widths(trial(run, series, tell), steps, interval, tell))
    return replace(result, lower=lower.reshape(shape), upper=upper.reshape(shape))


def recipe_of(run: Run) -> Recipe:
    assert run.encoding.forecast
    return run.encoding.forecast


def outlook(run: Run, series: Series, origins: Array, steps: int) -> Outlook:
    """Forecasts of so many steps from each origin. Beyond the horizon, earlier forecasts stand in for values."""
    recipe, model, targets = recipe_of(run), prediction.loaded(run), series.panel.targets
    excerpts = series.panel.excerpts(origins, recipe.reach, steps, series.clock)
    rows, horizon = excerpts.starts[1:, None] - steps + np.arange(steps), recipe.horizon or 1
    values = excerpts.values.copy()
    values[rows, : values.shape[1] - recipe.known] = np.nan
    first = patterns.describe(seen := replace(excerpts, values=values), rows[:, 0], recipe, 1)
    for done in range(0, steps, horizon):
        count = min(horizon, steps - done)
        now = seen.excerpts(rows[:, done], recipe.reach, count, series.clock)
        at = now.starts[1:] - count
        outputs = prediction.predict(model, patterns.cut(now, at, recipe, count))["prediction"]
        found = patterns.describe(now, at, recipe, count).forecasts(outputs) if recipe.horizon else outputs[:, None]
        values[rows[:, done : done + count], :targets] = found
    return Outlook(excerpts, rows, values[rows, :targets], first.scale, first.least)


def trial(run: Run, series: Series, tell: Tell) -> Trial:
    """The model itself if the series hold enough rows after its training. Else its twin, trained on their start."""
    panel, data, firsts = series.panel, series.data, first_untrained(series, recipe_of(run))
    if data is None:
        raise InputError(f"{setting('interval')} comes from errors on past rows. Give the series as `history`.")
    untrained = int((panel.ends - firsts).clip(0).sum())
    if untrained >= min(ENOUGH_ROWS, max(1, round(TRIAL_SHARE * (panel.ends - panel.starts[:-1]).sum()))):
        return Trial(run, series, firsts)
    try:
        settings = replace(run.encoding.settings, holdout=TRIAL_SHARE)
        split = fitting.fit(replace(data, settings=settings, notes=[]), training.validation_share(run.settings))
    except InputError as error:
        raise InputError(
            f"{data.name} has too few rows to measure errors on rows that were not trained on. Give the whole series."
        ) from error
    tell(
        f"Too few rows of {data.name} were left out of training to measure errors on. So a second network is trained "
        f"alike, without the last {TRIAL_SHARE:.0%}, and the interval comes from its errors there."
    )
    twin = training.train(run.model, run.settings, split, review=False)
    series = later_series(replace(data, notes=[]), twin.encoding)
    return Trial(twin, series, first_untrained(series, recipe_of(twin)))


def widths(tried: Trial, steps: int, share: float, tell: Tell) -> Array:
    """How far (steps, targets) an interval reaches to each side, in units of an origin's scale.

    It is c g(h). The mean absolute error g of each step ahead h is made to rise with h, and beyond the steps that could
    be tried it grows as the root of h. c is a quantile of all errors over their g, as in split conformal prediction;
    sharing it among the steps makes do with few origins. Forecasts that overlap err alike, so the quantile is raised by
    its standard error for as many as do not overlap.
    """
    panel, recipe = tried.series.panel, recipe_of(tried.run)
    origins = fitting.origins_from(panel, tried.firsts, recipe, 1)
    left = np.sort(panel.ends[panel.owners[origins]] - origins)
    tested = int(min(steps, left[-LEAST_ORIGINS])) if len(left) >= LEAST_ORIGINS else 0
    errors = np.full((1, 1, panel.targets), np.nan)
    if tested:
        count = max(LEAST_ORIGINS, min(TRIAL_ORIGINS, TRIAL_ROWS // (recipe.reach + tested)))
        ahead = outlook(tried.run, tried.series, np.sort(np.random.default_rng(0).permutation(origins)[:count]), tested)
        errors = in_units(abs(ahead.values - ahead.truth), ahead.scale)
    if (have := int((~np.isnan(errors)).sum(axis=(0, 1)).min())) < (needed := math.ceil(share / (1 - share) - 1e-9)):
        raise InputError(
            f"An interval of {share:g} takes {needed:,} errors on rows that were not trained on, and there are "
            f"{have:,}. Give a longer series, or a smaller {setting('interval')}."
        )
    if tested < steps:
        tell(f"The rows allow errors to be measured only {tested:,} step(s) ahead. Later intervals are extrapolated.")
    usual = _rising(mean(errors.swapaxes(0, 1))[:, 0], (~np.isnan(errors)).sum(axis=0))
    level = share + min(MOST_MARGIN * (1 - share), math.sqrt(share * (1 - share) * tested / len(origins)))
    factor = np.nanquantile(in_units(errors, usual), level, axis=(0, 1), method="inverted_cdf")
    later = np.sqrt(np.arange(tested + 1, steps + 1) / tested)[:, None]
    return factor * np.concatenate([usual, usual[-1] * later])


def bounds(ahead: Outlook, reach: Array) -> tuple[Array, Array]:
    return np.maximum(ahead.least, ahead.values - reach * ahead.scale), ahead.values + reach * ahead.scale


def _rising(means: Array, counts: Array) -> Array:
    """The nearest columns that never fall, where each mean weighs as much as its count."""
    from sklearn.isotonic import isotonic_regression

    pairs = zip(np.nan_to_num(means).T, counts.T, strict=True)
    return np.stack([isotonic_regression(column, sample_weight=count + 1e-9) for column, count in pairs], axis=1)


def last_origins(run: Run, series: Series, steps: int, tell: Tell) -> Array:
    """The row after each series' last target, once it is sure that so many steps can be forecast from there."""
    recipe, panel, name = recipe_of(run), series.panel, series.data.name if series.data else "The training series"
    ends = panel.ends
    lengths = np.maximum(0, ends - fitting.first_origins(panel, 0))
    if len(lengths) == 1 and lengths[0] < (least := 1 if any(panel.names) else recipe.window):
        raise InputError(
            f"A forecast looks back {least} steps, and {name} has {lengths[0]}. Give more rows: it must hold the "
            "series' past, or go on from the last training row."
        )
    if empty := [panel.names[number] for number in np.flatnonzero(lengths == 0)]:
        raise InputError(f"Series {listed(empty)} of {name} has no value to go on from. Give its past, or remove it.")
    trained = {tail.series: len(tail.values) for tail in recipe.tails}
    if recipe.horizon and any(count < trained.get(each, 0) for each, count in zip(panel.names, lengths, strict=True)):
        tell(f"A forecast draws on up to {recipe.reach:,} past rows, and {name} has fewer. More may improve it.")
    _require_inputs(run, series, ends, steps)
    return ends


def _require_inputs(run: Run, series: Series, origins: Array, steps: int) -> None:
    recipe, panel, names = recipe_of(run), series.panel, run.encoding.features or ()
    first_known = panel.values.shape[1] - recipe.known
    if first_known > panel.targets and steps > (recipe.horizon or 1):
        raise InputError(
            f"The model reads {listed(names[panel.targets : first_known])} up to now, and does not forecast that, so "
            f"it cannot go beyond its {setting('horizon')} of {recipe.horizon}. Give fewer {setting('steps')}."
        )
    if not recipe.known:
        return
    rows = min(steps, int((panel.starts[1:] - origins).max()) + 1)
    lacking = np.isnan(panel.around(panel.values[:, first_known:], origins, np.arange(rows)))
    if lacking.any():
        number, step = np.argwhere(lacking.any(axis=2))[0].tolist()
        columns = [names[first_known + place].partition("=")[0] for place in np.flatnonzero(lacking[number, step])]
        excerpt = panel.excerpts(origins[[number]], 1, step + 1, series.clock)
        where = f"step {step + 1} of {steps}" + f" of series {panel.names[number]!r}" * any(panel.names)
        where += f" ({series.times_as_text(excerpt, excerpt.starts[1:] - 1)[0]})" if series.clock else ""
        holder = series.data.name if series.data else "`history`"
        raise InputError(
            f"{listed(list(dict.fromkeys(columns)))} must be known ahead, and {holder} lacks that for {where}. After "
            "the last target, give a row for each step, with those columns filled in and the target left empty"
            + f"; or give {setting('steps')} {step}" * bool(step and len(origins) == 1)
            + "."
        )

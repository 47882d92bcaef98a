"""Series as training, validation and test patterns, and later series as patterns to score or to predict."""

import math
from dataclasses import replace

import numpy as np

from parallel_nn.data.dataset import Dataset, Loaded, Need, Split, listed
from parallel_nn.data.encoding import Column, Encoding
from parallel_nn.data.forecasts import patterns, seasons, series
from parallel_nn.data.forecasts.panel import ADDED, Panel
from parallel_nn.data.forecasts.recipe import Recipe, Tail
from parallel_nn.data.forecasts.rules import best_rule
from parallel_nn.data.splits import TRAIN, VALIDATION, series_sides
from parallel_nn.data.tables.columns import fit_columns
from parallel_nn.data.validation import end_to_end
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

LONGEST_WINDOW = 24
"""With a horizon. What lies further back comes in through the seasons, the level and the trend."""
MOST_STEPS = 1_000_000
"""In all training patterns together. Beyond that, neighbouring origins add little but cost."""
MOST_SKIPPED = 1 / 3
"""Where more of the clock's ticks have no row, as in a shop's opening hours, the rows themselves are the steps."""
MANY_CYCLES = 20
NEAR_ZERO = 0.02
"""Of a target's largest value."""


def fit(data: Dataset, validation: float = 0.0, like: Encoding | None = None) -> Split:
    """Patterns from the start of each series, then any to validate on, and any to test on from its end.

    `like` is the encoding of a network to start from, whose inputs must keep their meaning.
    """
    settings, schema = data.settings, data.schema
    targets = len(schema.target) if schema else data.values.shape[1]
    has_horizon = settings.horizon or data.starts is not None or data.values.shape[1] > targets
    as_read = series.panel_of(data, None, targets)
    sides = series_sides(data, as_read.starts, as_read.ends, validation)
    if unused := int((np.arange(len(sides)) >= as_read.ends[as_read.owners]).sum()):
        data.notes.append(f"The last {unused:,} row(s) of {data.name} have no value; forecasts start there.")
    columns = _columns(data, np.flatnonzero(sides == TRAIN)) if has_horizon else _plain_columns(data)
    panel = series.panel_of(data, columns, targets)
    recipe = _on_clock(data, panel, sides == TRAIN, columns, (settings.horizon or 1) if has_horizon else None)
    panel = series.on_the_clock(data, panel, recipe, columns)
    trained, seen = _ends(panel, sides == TRAIN), _ends(panel, sides <= VALIDATION)
    training = panel.until(trained)
    recipe = _with_seasons(data, training, trained, recipe)
    origins = _training_origins(data, training, trained, recipe)
    if recipe.horizon and like and (saved := like.forecast) and saved.horizon:
        recipe = replace(recipe, periods=saved.periods, rule=saved.rule, calendar=saved.calendar * bool(recipe.clock))
    elif recipe.horizon:
        recipe = replace(recipe, rule=best_rule(training, origins, recipe))
    train = patterns.cut(training, origins, recipe)
    validating = _scored(data, panel.until(seen), trained, recipe, 1) if validation else None
    if validating:
        train = end_to_end(train, validating.patterns)
    names = schema.target if schema else tuple(f"y{n + 1}" if targets > 1 else "y" for n in range(targets))
    encoding = Encoding(
        *("series", "forecast", train.shape, (), names, train.per_step, columns, schema),
        settings=replace(settings, window=recipe.window, horizon=recipe.horizon, holdout=None, split=None),
        forecast=replace(recipe, tails=_tails(panel, seen, recipe)),
    )
    test = _scored(data, panel, seen, recipe) if settings.holdout else None
    notes = (*data.notes, *_choices(data, recipe), *_gap_notes(data, as_read))
    count = len(validating.patterns) if validating else 0
    return Split(train, test, encoding, notes, count, data.files, validating=validating)


def apply(data: Dataset, encoding: Encoding, targets: Need, sequel: bool = False) -> Loaded:
    """Later series, from the first row that has a window before it.

    They are scored from origins a horizon apart. If the targets are "ignored", each row is forecast one step ahead.
    `sequel`: without times, take them to continue the training series.
    """
    recipe, later = encoding.forecast, series.later_series(data, encoding, sequel)
    assert recipe
    panel = later.panel
    firsts, continues = first_scored(later, recipe)
    if targets == "ignored":
        rows = np.arange(len(panel.values))
        origins = _some(data, rows[(rows >= firsts[panel.owners]) & (panel.sources != ADDED)], recipe)
        loaded = _loaded(data, panel, origins, recipe, 1)
        loaded = replace(loaded, patterns=replace(loaded.patterns, y=None))
    else:
        loaded = _scored(data, panel, firsts, recipe)
    notes = [*data.notes, *_gap_notes(data, panel)]
    if continues.any():
        notes.append(f"{data.name} continues the training series, so its first forecasts look back into that.")
    if not continues.all():
        each = " each series of" * (data.starts is not None)
        notes.append(f"The first {recipe.window} rows of{each} {data.name} are only looked back on, not forecast.")
    if sequel and later.clock and recipe.clock and (firsts < series.first_untrained(later, recipe)).any():
        notes.append(f"{data.name} does not lie wholly after the training rows, so its error may flatter the model.")
    return replace(loaded, notes=tuple(notes), files=data.files)


def first_scored(later: series.Series, recipe: Recipe) -> tuple[Array, Array]:
    """Each series' first row that has a window before it, and a mask of the series that continue a training one."""
    panel, starts = later.panel, None if later.data is None else later.data.starts
    own_firsts = np.flatnonzero(np.isin(panel.sources, [0] if starts is None else starts[:-1]))
    continues = own_firsts > panel.starts[:-1]
    return np.where(continues, own_firsts, first_origins(panel, recipe.window)), continues


def origins_from(panel: Panel, firsts: Array, recipe: Recipe, stride: int) -> Array:
    """Each series' origins from its row `firsts` on, `stride` apart, that have a past and a target in their horizon."""
    rows = np.arange(len(panel.values))
    firsts = np.maximum(firsts, first_origins(panel, 1 if recipe.horizon else recipe.window))[panel.owners]
    measured, stops = np.append(0, np.cumsum(panel.measured)), panel.starts[1:][panel.owners]
    has_target = measured[np.minimum(rows + (recipe.horizon or 1), stops)] > measured[rows]
    return rows[(rows >= firsts) & ((rows - firsts) % stride == 0) & has_target]


def first_origins(panel: Panel, past: int) -> Array:
    """For each series, the row that comes `past` rows after its first with all targets."""
    lacking = np.isnan(panel.filled[:, : panel.targets]).any(axis=1)
    return panel.starts[:-1] + np.bincount(panel.owners[lacking], minlength=len(panel.names)) + past


def _ends(panel: Panel, is_included: Array) -> Array:
    """For each series, the row after the last of those that a mask over the data's own rows includes."""
    after = np.where((panel.sources != ADDED) & is_included[panel.sources], np.arange(len(panel.values)) + 1, 0)
    return np.maximum(np.maximum.reduceat(after, panel.starts[:-1]), panel.starts[:-1])


def _plain_columns(data: Dataset) -> tuple[Column, ...] | None:
    return tuple(map(Column, data.columns)) if data.columns else None


def _columns(data: Dataset, rows: Array) -> tuple[Column, ...] | None:
    if not data.columns:
        return None
    columns = fit_columns(series.with_rows(data, rows), None)
    if empty := [name for name in data.columns if name not in {column.name for column in columns}]:
        raise InputError(f"{listed(empty)} of {data.name} has no value in the training rows. Leave it out.")
    return columns


def _on_clock(
    data: Dataset, panel: Panel, trains: Array, columns: tuple[Column, ...] | None, horizon: int | None
) -> Recipe:
    """The first part of a recipe: the inputs and the clock."""
    clock, known = series.clock_of(data, panel, trains), data.schema.known if data.schema else ()
    recipe = Recipe(0, horizon, sum(len(column.inputs) for column in columns or () if column.name in known), clock)
    if not (clock and horizon):
        return recipe
    ticks = panel.ticks(clock)[:-1][trains[1:]]
    return replace(recipe, fills_skips=bool(len(ticks) >= (1 - MOST_SKIPPED) * ticks.sum()))


def _with_seasons(data: Dataset, training: Panel, ends: Array, recipe: Recipe) -> Recipe:
    values, lengths = training.values[:, : training.targets], ends - training.starts[:-1]
    longest_first = np.argsort(-lengths, kind="stable")[: seasons.JUDGED_SERIES]
    each = [values[training.starts[number] : ends[number]] for number in longest_first]
    recipe = replace(recipe, periods=seasons.periods(each, recipe.clock))
    if recipe.horizon is None:
        return replace(recipe, window=data.settings.window or seasons.default_window(training.filled[: ends[0]]))
    if max(recipe.horizon, data.settings.window or 0) >= lengths.max():
        option = "horizon" if recipe.horizon >= lengths.max() else "window"
        raise InputError(
            f"{data.name} has at most {lengths.max():,} training row(s) in a series, too few for this "
            f"{setting(option)}. Give a longer series, or a smaller {setting(option)} or {setting('holdout')}."
        )
    least, most = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return replace(
        recipe,
        window=data.settings.window or int(np.clip(np.median(lengths) // 3, 1, LONGEST_WINDOW)),
        calendar=_calendar(recipe, int(lengths.max())),
        stops_at_zero=tuple(((least >= 0) & (least <= NEAR_ZERO * most)).tolist()),
    )


def _calendar(recipe: Recipe, rows: int) -> tuple[float, ...]:
    """The cycles that are seasons, or that training sees often. Another's phase would only tell the rows apart."""
    if not (clock := recipe.clock):
        return ()
    steps = {cycle: cycle / clock.seconds for cycle in clock.cycles()}
    return tuple(
        cycle
        for cycle, length in steps.items()
        if rows >= MANY_CYCLES * length or any(abs(period - length) < 2 for period in recipe.periods)
    )


def _training_origins(data: Dataset, training: Panel, ends: Array, recipe: Recipe) -> Array:
    """With a horizon, they start once a season lies behind them, or at most a quarter of their series."""
    firsts, stride = training.starts[:-1], data.settings.stride
    if recipe.horizon:
        firsts = firsts + np.clip((ends - firsts) // 4, 2, max(recipe.window, *recipe.periods, 2))
        if stride is None:
            stride = math.ceil((ends - firsts).clip(0).sum() * (recipe.window + recipe.horizon) / MOST_STEPS) or 1
            while math.gcd(stride, math.prod(recipe.periods)) > 1:  # or some phases would never be an origin
                stride += 1
    return _some(data, origins_from(training, firsts, recipe, stride or 1), recipe)


def _scored(data: Dataset, panel: Panel, firsts: Array, recipe: Recipe, stride: int | None = None) -> Loaded:
    origins = origins_from(panel, firsts, recipe, stride or recipe.horizon or 1)
    if stride and recipe.horizon:
        origins = origins[:: math.ceil(len(origins) * (recipe.window + recipe.horizon) / MOST_STEPS) or 1]
    return _loaded(data, panel, _some(data, origins, recipe), recipe)


def _loaded(data: Dataset, panel: Panel, origins: Array, recipe: Recipe, ahead: int | None = None) -> Loaded:
    """An origin at a skipped time goes by the id of the row before it."""
    ids = data.names(np.maximum.accumulate(panel.sources)[origins].clip(0))
    described = patterns.describe(panel, origins, recipe, ahead)
    return Loaded(patterns.cut(panel, origins, recipe, ahead), ids, origins=described)


def _some(data: Dataset, origins: Array, recipe: Recipe) -> Array:
    if not len(origins):
        raise InputError(
            f"{data.name} leaves no row to forecast after a window of {recipe.window} steps. "
            f"Give a longer series, or a smaller {setting('window')} or {setting('holdout')}."
        )
    return origins


def _tails(panel: Panel, ends: Array, recipe: Recipe) -> tuple[Tail, ...]:
    """Raw windows need only a window, or the season that is their baseline."""
    if recipe.horizon:
        return panel.tails(ends, recipe.reach)
    return replace(panel, values=panel.filled).tails(ends, max(recipe.window, *recipe.periods, 2))


def _choices(data: Dataset, recipe: Recipe) -> list[str]:
    notes = []
    if not data.settings.window:
        notes.append(f"Each forecast looks back {recipe.window} steps; {setting('window')} changes that.")
    if recipe.horizon:
        found = f"Seasons: {', '.join(map(str, recipe.periods))} steps." if recipe.periods else "No season was found."
        notes.append(f"{found} The network learns to correct {recipe.rule}.")
    return notes


def _gap_notes(data: Dataset, panel: Panel) -> list[str]:
    is_past = (np.arange(len(panel.values)) < panel.ends[panel.owners]) & (panel.sources != ADDED)
    if not (count := int((np.isnan(panel.values).any(axis=1) & is_past).sum())):
        return []
    return [
        f"{data.name} has gaps in {count:,} row(s). In a window a gap repeats the value before it; "
        "as a target it is neither trained on nor scored."
    ]

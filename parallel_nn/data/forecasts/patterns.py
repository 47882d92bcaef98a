"""What the network sees at an origin, and what it is to answer.

With a horizon, a pattern is the window's steps followed by the horizon's, and only the latter have targets:

    target = (value - reference) / scale

The reference is a simple rule's forecast and the scale the usual change, both from the rows before the origin. So
series of any level and size look alike, and a network that has learned nothing gives the rule's forecast.
"""

from dataclasses import replace

import numpy as np

from parallel_nn.data.forecasts.origins import Origins
from parallel_nn.data.forecasts.panel import Panel
from parallel_nn.data.forecasts.recipe import Recipe
from parallel_nn.data.forecasts.rules import Past, baselines, in_units
from parallel_nn.data.sequences.windows import take_windows
from parallel_nn.errors import setting
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.resources.memory import require_memory

LARGEST_INPUT, LARGEST_TARGET = 10, 10
"""In units of the scale, and for a target times the root of the steps ahead. A past that was nearly flat gives a scale
in which any change is huge, and one such pattern must not outweigh all others."""
VALUES_AT_ONCE = 1 << 18


def cut(panel: Panel, origins: Array, recipe: Recipe, ahead: int | None = None) -> Patterns:
    """A pattern for each origin, of `ahead` steps or the whole horizon. Its targets are NaN where there are none."""
    if recipe.horizon is None:
        x = take_windows(panel.filled, origins - recipe.window, recipe.window)
        return Patterns(x, _truth(panel, origins, np.arange(1))[:, 0])
    offsets = np.arange(-recipe.window, ahead or recipe.horizon)
    shared, parts = _known_ahead(panel, recipe), _in_parts(panel, origins, recipe, len(offsets))
    inputs = recipe.inputs(panel.targets, panel.values.shape[1])
    size = len(origins) * len(offsets) * (4 * inputs + 8 * panel.targets)
    require_memory(size, f"Cutting {len(origins):,} patterns", f"Give a larger {setting('stride')}.")
    x = np.empty((len(origins), len(offsets), inputs), np.float32)
    y = np.empty((len(origins), len(offsets), panel.targets))
    for part in parts:
        x[part], y[part] = _inputs_and_targets(panel, origins[part], recipe, offsets, shared)
    return Patterns(x, y, per_step=True)


def describe(panel: Panel, origins: Array, recipe: Recipe, ahead: int | None = None) -> Origins:
    """What goes with the patterns that `cut` gives."""
    offsets, rules = np.arange(ahead or recipe.horizon or 1), baselines(recipe)
    by_rule = {rule: np.empty((len(origins), len(offsets), panel.targets)) for rule in (*rules, recipe.rule)}
    scale, is_positive = np.empty((2, len(origins), 1, panel.targets))
    for part in _in_parts(panel, origins, recipe, len(offsets)):
        past = Past(panel, origins[part], recipe.span, slice(panel.targets))
        scale[part], is_positive[part] = past.scale(recipe.rule.period), ~(past.recent < 0).any(axis=1, keepdims=True)
        for rule, values in by_rule.items():
            values[part] = past.by_rule(rule, offsets)
    described = Origins(_truth(panel, origins, offsets), {rule: by_rule[rule] for rule in rules}, scale)
    if recipe.horizon is None:
        return described
    least = np.where(np.logical_and(is_positive, recipe.stops_at_zero), 0, -np.inf)
    return replace(described, reference=by_rule[recipe.rule], least=least)


def _in_parts(panel: Panel, origins: Array, recipe: Recipe, steps: int) -> list[slice]:
    count = max(1, VALUES_AT_ONCE // (max(recipe.span, steps) * panel.values.shape[1]))
    return [slice(first, first + count) for first in range(0, len(origins), count)]


def _truth(panel: Panel, origins: Array, offsets: Array) -> Array:
    truth = panel.around(panel.values[:, : panel.targets], origins, offsets)
    truth[np.isnan(truth).any(axis=2)] = np.nan
    return truth


def _known_ahead(panel: Panel, recipe: Recipe) -> Array:
    """For each row, the inputs that are known ahead and then the phases of the calendar."""
    columns = [panel.filled[:, panel.values.shape[1] - recipe.known :]]
    for cycle in recipe.calendar:
        harmonics = np.arange(recipe.harmonics(cycle)) + 1
        angles = 2 * np.pi * (panel.times % cycle / cycle)[:, None] * harmonics
        columns += [np.sin(angles), np.cos(angles)]
    return np.concatenate(columns, axis=1)


def _inputs_and_targets(
    panel: Panel, origins: Array, recipe: Recipe, offsets: Array, known_ahead: Array
) -> tuple[Array, Array]:
    window, first_known = recipe.window, panel.values.shape[1] - recipe.known
    past = Past(panel, origins, recipe.span, slice(panel.targets))
    reference, scale = past.by_rule(recipe.rule, offsets), past.scale(recipe.rule.period)
    misses = np.full(reference.shape, np.nan)
    misses[:, :window] = past.values(offsets[:window]) - reference[:, :window]
    scaled = [
        in_units(misses, scale),
        in_units(past.latest(offsets) - past.level, past.spread),
        in_units(reference - past.level, past.spread),
        *(in_units(past.by_rule(rule, offsets) - reference, scale) for rule in recipe.seasons),
    ]
    if first_known > panel.targets:
        kept = Past(panel, origins, recipe.span, slice(panel.targets, first_known))
        scaled.append(in_units(kept.latest(offsets) - kept.level, kept.spread))
    # A step outside its series repeats the nearest row: zeros would be far from an input's usual values.
    owners = panel.owners[origins - 1, None]
    known = known_ahead[np.clip(origins[:, None] + offsets, panel.starts[owners], panel.starts[owners + 1] - 1)]
    inputs = [np.clip(np.concatenate(scaled, axis=2), -LARGEST_INPUT, LARGEST_INPUT), known]
    if recipe.known:  # how they differ from those of the rows that gave the reference
        then = Past(panel, origins, recipe.span, slice(first_known, None))
        change = known[..., : recipe.known] - then.by_rule(recipe.rule._replace(drifts=False), offsets)
        inputs += [change, in_units(change, then.scale(recipe.rule.period)).clip(-LARGEST_INPUT, LARGEST_INPUT)]
    steps_ahead = np.maximum(0, offsets + 1)[:, None]
    inputs += [np.isnan(misses[..., :1]), np.broadcast_to(np.sqrt(steps_ahead), (*reference.shape[:2], 1))]

    targets, largest = np.full(reference.shape, np.nan), LARGEST_TARGET * np.sqrt(steps_ahead[window:])
    errors = _truth(panel, origins, offsets[window:]) - reference[:, window:]
    targets[:, window:] = np.clip(in_units(errors, scale), -largest, largest)
    x = np.concatenate(inputs, axis=2, dtype=np.float32)
    x[np.isnan(x)] = 0
    return x, targets

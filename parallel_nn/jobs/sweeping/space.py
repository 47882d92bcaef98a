"""The settings that a sweep tries: a grid, or draws from lists and ranges."""

import difflib
import itertools
import math
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parallel_nn.errors import InputError, flag, setting
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.sweeping import MOST_TRIALS

Changes = dict[str, Any]
"""A trial: the values that it gives to some settings, by their names. The rest are as the user gave them."""

USUAL_DRAWS = 24
LOGARITHMIC_RATIO = 10
"""A range whose ends are this far apart is drawn evenly in the logarithm."""
DIGITS = 3
_TRUTHS = dict.fromkeys(("yes", "true", "on", "1"), True) | dict.fromkeys(("no", "false", "off", "0"), False)
_NOT_VARIED = {
    "seed": f"Give {setting('seeds')} to train from several.",
    "task": "Its scores could not be compared.",
    "validation": "It chooses the patterns that all trials are scored on.",
    **dict.fromkeys(DataSettings.kinds(), "All trials read the same data, so run one sweep for each value."),
}


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_whole: bool = False

    def rvs(self, random_state: Any) -> float:
        """One draw, as scikit-learn asks a distribution for it."""
        from scipy import stats

        low, high = (self.low - 0.5, self.high + 0.5) if self.is_whole else (self.low, self.high)
        is_wide = 0 < LOGARITHMIC_RATIO * self.low <= self.high
        drawn = (stats.loguniform(low, high) if is_wide else stats.uniform(low, high - low)).rvs(None, random_state)
        digits = DIGITS + max(0, math.floor(math.log10(self.high / (self.high - self.low))))
        return min(self.high, max(self.low, round(drawn) if self.is_whole else float(f"{drawn:.{digits}g}")))


Axes = Mapping[str, Sequence[Any] | Range]


def parsed(varied: Sequence[Sequence[str]], kind: type[ModelSettings[Any]], given: Mapping[str, Any]) -> Axes:
    """The axes that each `--vary NAME VALUE...` spells. `given` are the options that all trials have."""
    axes: dict[str, Sequence[Any] | Range] = {}
    for word, *values in varied:
        name, said = word.lower().replace("-", "_"), f"{setting('vary')} {word}"
        if name in _NOT_VARIED:
            raise InputError(f"{said}: this cannot be varied. {_NOT_VARIED[name]}")
        if name not in kind.kinds():
            known = [flag(each)[2:] for each in kind.kinds() if each not in _NOT_VARIED]
            close = difflib.get_close_matches(word, known, 1)
            hint = f"Did you mean {close[0]}?" if close and "=" not in word else f"Choose among {', '.join(known)}."
            raise InputError(f"{said}: the model has no such setting. Write NAME VALUE VALUE... {hint}")
        if name in axes or name in given:
            raise InputError(f"{said}: {setting(name)} is given twice. List all of its values after one name.")
        try:
            axes[name] = _axis(name, values, kind, given)
        except InputError as error:
            raise InputError(f"{said}: {error.message}") from None
    return axes


def _axis(name: str, words: list[str], kind: type[ModelSettings[Any]], given: Mapping[str, Any]) -> list[Any] | Range:
    of_type = kind.kinds()[name]

    def value(word: str) -> Any:
        if word == "default":
            return None
        typed = _TRUTHS.get(word.lower(), word) if of_type is bool else word
        return getattr(kind.pick({**given, name: typed}), name)

    if not words:
        raise InputError("give its values after the name, such as 64 128, or a range such as 0.001..0.03.")
    if not any(".." in word for word in words):
        if len(words) == 1 and "," in words[0] and typing.get_origin(of_type) is not tuple and of_type is not str:
            raise InputError(f"put spaces between the values: {words[0].replace(',', ' ')}.")
        return list(dict.fromkeys(map(value, words)))
    ends = [value(end) for end in words[0].split("..")] if len(words) == 1 and "..." not in words[0] else []
    ends = [end[0] if isinstance(end, tuple) and len(end) == 1 else end for end in ends]
    if len(ends) != 2 or not all(type(end) in (int, float) for end in ends) or ends[0] >= ends[1]:
        raise InputError("a range is two rising numbers, such as 0.001..0.03, and stands alone.")
    return Range(ends[0], ends[1], isinstance(ends[0], int))


def trials_of(axes: Axes, count: int | None, seed: int) -> list[Changes]:
    """The whole grid, if the axes are lists and `count` allows it, and else `count` draws."""
    lists = [axis for axis in axes.values() if not isinstance(axis, Range)]
    size = math.prod(map(len, lists)) if len(lists) == len(axes) else None
    if size and size <= (count or MOST_TRIALS):
        return [_given(zip(axes, values, strict=True)) for values in itertools.product(*lists)]
    if size and not count:
        raise InputError(f"This grid has {size:,} trials, over {MOST_TRIALS:,}. Draw some with {setting('trials')}.")

    from sklearn.model_selection import ParameterSampler

    draws = ParameterSampler(dict(axes), count or USUAL_DRAWS, random_state=seed % 2**32)
    return distinct(_given((name, drawn[name]) for name in axes) for drawn in draws)


def distinct(trials: Iterable[Changes]) -> list[Changes]:
    return list({frozenset(changes.items()): changes for changes in trials}.values())


def _given(values: Iterable[tuple[str, Any]]) -> Changes:
    return {name: value for name, value in values if value is not None}

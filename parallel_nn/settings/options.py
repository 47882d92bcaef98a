"""How a setting is declared, parsed and checked."""

import math
import numbers
import operator
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Any, Literal, Self

from parallel_nn.errors import InputError, setting

_HOLDS = {"at least": operator.ge, "at most": operator.le, "above": operator.gt, "below": operator.lt}


def option(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    most: float | None = None,
    above: float | None = None,
    below: float | None = None,
    metavar: str | None = None,
) -> Any:
    """A dataclass field that is also a command-line option. A default of None means "chosen from the data"."""
    bounds = {"at least": least, "at most": most, "above": above, "below": below}
    return field(default=default, metadata={"help": help, "metavar": metavar, "bounds": bounds})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of all settings. Values may be given as typed text ("128,64") or as Python values.

    A field's type is bool, int, float, str, a Literal of strings or a tuple of one of those, with or without None.
    """

    def __post_init__(self) -> None:
        values = vars(self)
        for name, default, parsed_default, parse in self._parsers():
            is_default = values[name] is default or values[name] is parsed_default
            values[name] = parsed_default if is_default else parse(values[name])

    @classmethod
    @cache
    def _parsers(cls) -> list[tuple[str, Any, Any, Callable[[Any], Any]]]:
        """Each setting's name, its default as declared and as parsed, and its parser. A fit makes a dozen settings."""
        parsers = {each: _parser(each.name, cls.kinds()[each.name], each.metadata["bounds"]) for each in fields(cls)}
        return [
            (each.name, each.default, None if each.default is None else parse(each.default), parse)
            for each, parse in parsers.items()
        ]

    @classmethod
    @cache
    def kinds(cls) -> dict[str, Any]:
        """Each setting's type, without its None."""
        hints = typing.get_type_hints(cls)
        return {each.name: _without_none(hints[each.name]) for each in fields(cls)}

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Settings from those entries of a larger mapping that belong to this class and are not None."""
        return cls(**{name: values[name] for name in cls.kinds() if values.get(name) is not None})


def _without_none(kind: Any) -> Any:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        return next(member for member in typing.get_args(kind) if member is not type(None))
    return kind


def _parser(name: str, kind: Any, bounds: Mapping[str, float | None]) -> Callable[[Any], Any]:
    if typing.get_origin(kind) is tuple:
        return partial(_several, _parser(name, typing.get_args(kind)[0], bounds))
    if typing.get_origin(kind) is Literal:
        return partial(_choice, name, typing.get_args(kind))
    if kind in (int, float):
        given = {words: bound for words, bound in bounds.items() if bound is not None}
        return lambda value: _bounded(name, _number(name, kind, value), given)
    return partial(_truth, name) if kind is bool else kind


def _several(parse: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    return tuple(map(parse, value if isinstance(value, Iterable) else [value]))


def _truth(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{setting(name)} must be True or False, not {value!r}.")
    return bool(value)


def _choice(name: str, choices: tuple[str, ...], value: Any) -> str:
    spelled = str(value).strip().lower().replace("_", "-")
    if spelled not in choices:
        raise InputError(f"{setting(name)} must be one of {', '.join(choices)}; not {value!r}.")
    return spelled


def _number(name: str, kind: type, value: Any) -> float:
    try:
        number = kind(value)
        if (kind is float and math.isfinite(number)) or (kind is int and isinstance(value, str | numbers.Integral)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{setting(name)} must be {'a whole' if kind is int else 'a finite'} number, not {value!r}.")


def _bounded(name: str, number: float, bounds: Mapping[str, float]) -> float:
    for words, bound in bounds.items():
        if not _HOLDS[words](number, bound):
            raise InputError(f"{setting(name)} must be {words} {bound}, not {number}.")
    return number

"""Settings as the words of a command line."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Any

from parallel_nn.errors import flag
from parallel_nn.settings.options import Settings


def option_words(options: Mapping[str, object]) -> list[str]:
    """["--option", "value", ...]. Options go by their settings' names, and None leaves one out."""
    return [word for name, value in options.items() for word in _option(name, value)]


def changed(settings: Settings) -> dict[str, Any]:
    """The settings that are not at their declared defaults."""
    values = asdict(settings)
    return {each.name: values[each.name] for each in fields(settings) if values[each.name] != each.default}


def _option(name: str, value: object) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag(name if value else f"no_{name}")
    elif value is not None and value != ():
        text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        yield from [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]

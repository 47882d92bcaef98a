"""Commands that reproduce what a page shows, quoted for a POSIX shell."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Any

from parallel_nn.errors import InputError, flag
from parallel_nn.models import catalogue
from parallel_nn.models.model import Problem
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.options import Settings
from parallel_nn.storage.runs import Run

SPLITTING = ("holdout", "train_per_class", "split")


def command(words: Sequence[object], options: Mapping[str, object]) -> str:
    """`parallel-nn WORDS --option value ...`. Options go by their settings' names, and None leaves one out."""
    plain = [f"./{word}" if str(word).startswith("-") else str(word) for word in words]
    return shlex.join(["parallel-nn", *plain, *(word for name in options for word in _option(name, options[name]))])


def _option(name: str, value: object) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag(name if value else f"no_{name}")
    elif value is not None and value != ():
        text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        yield from [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]


def changed(settings: Settings) -> dict[str, Any]:
    """The settings that are not at their declared defaults."""
    values = asdict(settings)
    return {each.name: values[each.name] for each in fields(settings) if values[each.name] != each.default}


def deciding(model: str, settings: ModelSettings[Any], problem: Problem) -> dict[str, Any]:
    """Of a model's filled-in settings, the seed and those that the defaults for this problem would not give."""
    needed = changed(settings)
    for name in list(needed):
        fewer = {other: value for other, value in needed.items() if other != name}
        with suppress(InputError):
            if catalogue.build(model, settings.pick(fewer), problem).settings == settings:
                needed = fewer
    return needed | {"seed": settings.seed}


def training_command(run: Run) -> str | None:
    """The command that trains this run again; None if no one command did, or the run does not record its data."""
    sources = run.sources
    if sources.data is None or sources.added_sha256:
        return None
    data = changed(run.encoding.settings) | {name: getattr(sources, name) for name in (*SPLITTING, "test")}
    options = data | deciding(run.model, run.settings, run.problem) | {"out": "again.h5"}
    return command(["train", run.model, sources.data], options)

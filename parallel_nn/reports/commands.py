"""Commands that reproduce what a page shows, quoted for a POSIX shell."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from parallel_nn.errors import InputError
from parallel_nn.models import catalogue
from parallel_nn.models.model import Problem
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.words import changed, option_words
from parallel_nn.storage.runs import Run


def command(words: Sequence[object], options: Mapping[str, object]) -> str:
    """`parallel-nn WORDS --option value ...`. Options go by their settings' names, and None leaves one out."""
    plain = [f"./{word}" if str(word).startswith("-") else str(word) for word in words]
    return shlex.join(["parallel-nn", *plain, *option_words(options)])


def deciding(model: str, settings: ModelSettings[Any], problem: Problem) -> dict[str, Any]:
    """Of a model's filled-in settings, the seed and those that the defaults for this problem would not give."""
    needed = changed(settings)
    filled_in = catalogue.build(model, settings, problem).settings
    for name in list(needed):
        fewer = {other: value for other, value in needed.items() if other != name}
        with suppress(InputError):
            if catalogue.build(model, settings.pick(fewer), problem).settings == filled_in:
                needed = fewer
    return needed | {"seed": settings.seed}


def data_options(run: Run) -> dict[str, Any]:
    """How a run's data was read and split."""
    typed = {name: value for name, value in asdict(run.sources).items() if name not in ("data", "added_sha256")}
    return changed(run.encoding.settings) | {name: value for name, value in typed.items() if value is not None}


def training_command(run: Run) -> str | None:
    """The command that trains this run again; None if no one command did, or the run does not record its data."""
    sources = run.sources
    if sources.data is None or sources.added_sha256:
        return None
    options = data_options(run) | deciding(run.model, run.settings, run.problem) | {"out": "again.h5"}
    return command(["train", run.model, sources.data], options)

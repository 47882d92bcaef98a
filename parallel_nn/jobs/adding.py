"""Adding patterns to a stored Hopfield memory.

The run file keeps its patterns as bits, so all are stored afresh. Every rule then gives exactly what storing them at
once gives, and `auto` chooses again for the new load.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.data.dataset import Loaded, Split
from parallel_nn.data.labels import matched, numbered
from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs.resuming import data_digest
from parallel_nn.models.hopfield import bits
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.hopfield import HopfieldSettings
from parallel_nn.storage.runs import Run, read_run


class Addition(NamedTuple):
    """What to train on."""

    settings: HopfieldSettings
    data: Split
    digest: str
    """Of the new patterns alone."""


def added(earlier_run: Path, source: str, given: Mapping[str, Any]) -> Addition:
    """An earlier run's patterns and the source's, where `given` holds the options typed."""
    run = read_run(earlier_run)
    if run.model != "hopfield" or not run.log.finished:
        raise InputError(f"{earlier_run} is not a finished Hopfield network, so nothing can be added to it.")
    reading = DataSettings.pick(given)
    for name in DataSettings.kinds():
        if name in given and getattr(reading, name) != getattr(run.encoding.settings, name):
            raise InputError(f"Added patterns are all read as those of {earlier_run} were. Leave out {setting(name)}.")
    new = load_like(source, replace(run.encoding, classes=()), "optional", any_length=False)
    data = replace(joined(run, new), files=new.files)
    if "test" in given:
        test = load_like(given["test"], data.encoding, "optional", any_length=False)
        data = replace(data, test=test, files=data.files + test.files)
    digest = hashlib.sha256(f"{data_digest(new.patterns)} {new.classes}".encode(errors="replace")).hexdigest()
    return Addition(settings_for(run, given), data, digest)


def checkpoint_beside(memory: Path) -> Path:
    """Where training keeps its checkpoint while a memory is added to in its own file."""
    memory = memory.resolve()
    return memory.with_name(f".{memory.name}.checkpoint")


def settings_for(run: Run, given: Mapping[str, Any]) -> HopfieldSettings:
    """The run's settings, but for those that are given."""
    return HopfieldSettings.pick({**asdict(run.settings), **given})


def joined(run: Run, new: Loaded) -> Split:
    """The run's stored patterns followed by new ones. Beside labelled patterns, one without a label has class -1."""
    count, shape = run.problem.patterns, run.problem.shape
    earlier = bits.at_levels(bits.unpack(run.weights["patterns"], int(np.prod(shape))), run.weights["levels"])
    x = np.concatenate([earlier.reshape(count, *shape), new.patterns.gather().x])
    x = x.astype(np.float32) if x.dtype == np.int16 else x  # what uint8 and int8 make, and no type of `Patterns`
    renumbered, every = matched(new.classes, run.encoding.classes)
    if not every:
        return Split(Patterns(x), None, run.encoding, new.notes)
    y = np.full(len(x), -1)
    y[:count] = run.weights.get("labels", -1)
    if new.patterns.y is not None:
        y[count:] = renumbered[new.patterns.targets]
    ordered, classes = numbered(np.array(every, object), "the patterns")
    return Split(Patterns(x, np.where(y < 0, -1, ordered[y])), None, replace(run.encoding, classes=classes), new.notes)

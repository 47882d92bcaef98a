"""Training that starts from a saved network's weights, with a fresh optimiser and schedule."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.data.dataset import Split, listed
from parallel_nn.data.labels import matched
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs.training import untrained
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.model import ModelSettings
from parallel_nn.storage.runs import Run, read_run

RATE_SHARE = 0.3
"""Of the usual learning rate, which is made to leave random weights behind and would do the same to learned ones."""
PICTURE_SETTINGS = ("size", "crop", "binarize", "colour", "ink")
_OUTPUT_SIDE = ("readout_", "target_")


class WarmStart(NamedTuple):
    settings: ElmanSettings[None]
    state: Arrays
    notes: tuple[str, ...]


def saved_network(path: Path) -> Run:
    run = read_run(path)
    if run.model != "elman":
        raise InputError(f"{path} holds a {run.model} model, and {setting('start_from')} needs an elman one.")
    return run


def inherited(saved: Run, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` settings over those that say what the saved weights mean and how their data was read."""
    reading, network = asdict(saved.encoding.settings), asdict(saved.settings)
    if network["ensemble"] > 1 or given.get("members"):
        raise InputError("A warm start is for one network, and not for an ensemble. Train that afresh.")
    fixed = {name: network[name] for name in ElmanSettings.NETWORK} | {name: reading[name] for name in PICTURE_SETTINGS}
    asked = asdict(ElmanSettings.pick({name: given[name] for name in ElmanSettings.NETWORK if name in given}))
    asked |= asdict(DataSettings.pick({name: given[name] for name in PICTURE_SETTINGS if name in given}))
    for name, value in fixed.items():
        if name in given and value is not None and asked[name] != value:
            raise InputError(
                f"{setting(name)} is not that of the network to start from, whose weights would then mean something "
                "else. Leave it as it was, or train afresh."
            )
    if network["task"] != given.get("task", network["task"]):
        reading |= {"window": None, "stride": None}
    elif network["task"] == "classify-steps":  # that suited the number of steps in the saved network's data
        reading["stride"] = None
    kept = {name: value for name, value in (reading | fixed).items() if value is not None}
    return kept | {"task": network["task"], **given}


def warm_start(saved: Run, given: ModelSettings[None], data: Split) -> WarmStart:
    """The saved layers and scaling under a read-out for these targets, and a learning rate that keeps them."""
    assert isinstance(given, ElmanSettings)
    model = untrained("elman", given, data)
    state, resolved = model.initial(data.train), model.settings
    assert isinstance(resolved, ElmanSettings)
    _require_same_inputs(saved, data, len(state["weights/input_shift"]))
    kept = [name for name in saved.weights if not name.startswith(_OUTPUT_SIDE) and name != "input_wander"]
    state |= {f"weights/{name}": saved.weights[name] for name in kept}
    ours, theirs = _known_outputs(saved, data)
    for name in saved.weights:
        if name.startswith(_OUTPUT_SIDE) and ours:
            state[f"weights/{name}"][..., ours] = saved.weights[name][..., theirs]
    rate = given.learning_rate or float(f"{resolved.learning_rate * RATE_SHARE:.3g}")
    return WarmStart(replace(given, learning_rate=rate), state, _class_notes(saved, data, ours, theirs))


def _require_same_inputs(saved: Run, data: Split, inputs: int) -> None:
    before, now = saved.encoding, data.encoding
    if (before.purpose == "forecast") != (now.purpose == "forecast"):
        raise InputError(f"A forecast can only start from a forecast. Give {setting('task')} {before.purpose}.")
    if before.purpose == "forecast" and before.settings.horizon != now.settings.horizon:
        raise InputError(f"The network to start from has another {setting('horizon')}. Leave that as it was.")
    if inputs != len(saved.weights["input_shift"]):
        raise InputError(
            f"These patterns have shape {now.shape}, and the network to start from was trained on {before.shape}. "
            "Give data like that, or train afresh."
        )
    if before.features and now.features and before.features != now.features:
        raise InputError(f"The network to start from reads {listed(before.features)}, not {listed(now.features)}.")


def _known_outputs(saved: Run, data: Split) -> tuple[list[int], list[int]]:
    """The places of the outputs that both have, among these and among the saved ones. They go by label or name."""
    before, now = saved.encoding, data.encoding
    if bool(before.classes) != bool(now.classes):
        return [], []
    known = before.classes or before.outputs
    places = matched(now.classes or now.outputs, known)[0]
    if now.outputs and len(now.outputs) == len(known) and not (before.schema and now.schema):
        places = np.arange(len(known))  # an array's targets have no names
    ours = np.flatnonzero(places < len(known))
    return ours.tolist(), places[ours].tolist()


def _class_notes(saved: Run, data: Split, ours: list[int], theirs: list[int]) -> tuple[str, ...]:
    new = [label for place, label in enumerate(data.encoding.classes) if place not in set(ours)]
    gone = [label for place, label in enumerate(saved.encoding.classes) if place not in set(theirs)]
    notes = {
        f"The class(es) {listed(new)} are new to the network.": new,
        f"The data has no pattern of class {listed(gone)}, so the network no longer answers with that.": gone,
    }
    return tuple(note for note, labels in notes.items() if labels)

"""The .ts format of aeon and sktime: tags, then a line a sequence, with colons between its channels and target."""

import re
from pathlib import Path

import numpy as np

from parallel_nn.data.arrays.reading import from_stack, starts_of
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.labels import spelling, tidy, value_of
from parallel_nn.data.sequences.gaps import bridged
from parallel_nn.data.text_files import read_text
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

_STAMPED = re.compile(r"\(([^(),]*),([^(),]*)\)")
_COLON_BETWEEN_CHANNELS = re.compile(r":(?![^()]*\))")


def read_ts(path: Path, request: Request) -> Dataset:
    tags: dict[str, list[str]] = {}
    sequences: list[Array] = []
    labels = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line = line.strip()
        if not line or line.startswith(("#", "%")):
            continue
        try:
            if "@data" not in tags:
                tag, *words = line.split()
                if not tag.startswith("@"):
                    raise ValueError("data comes before the line @data")
                tags[tag.lower()] = words
                continue
            channels = _aligned(line) if _true(tags, "@timestamps") else line.split(":")
            if _true(tags, "@classlabel") or _true(tags, "@targetlabel"):
                labels.append(_label(channels.pop(), tags))
            elif not channels[-1].strip():  # aeon ends a line without a label in a colon
                channels.pop()
            sequences.append(_sequence(channels, tags, sequences[0] if sequences else None))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {str(error)[:200]}. Correct the line, or remove it.") from None
    if not sequences:
        raise InputError(f"{path} has no sequences. They follow the line @data.")
    return from_sequences(str(path), sequences, np.array(labels) if labels else None, request)


def from_sequences(name: str, sequences: list[Array], targets: Array | None, request: Request) -> Dataset:
    """Sequences (steps, channels), in which NaN is a gap or, at the end, padding."""
    if request.purpose == "forecast" and len(sequences) == 1:
        return from_stack(name, Stack.of(name, sequences[0]), None, request)
    for number, sequence in enumerate(sequences):
        if np.isnan(sequence.min()):
            known = ~np.isnan(sequence)
            if not known.any(axis=0).all():
                raise InputError(f"Sequence {number + 1} of {name} has a channel with no value at all. Remove it.")
            sequences[number] = sequence[: np.flatnonzero(known.any(axis=1))[-1] + 1]
    values, starts = np.concatenate(sequences), starts_of([len(sequence) for sequence in sequences])
    gaps = int(np.isnan(values).sum())
    data = from_stack(name, Stack.of(name, bridged(values, starts)), targets, request, starts)
    data.notes.extend([f"{name} lacks {gaps:,} value(s); each repeats the one before it."] if gaps else [])
    return data


def _aligned(line: str) -> list[str]:
    """A line's parts without their time stamps: each channel has a value, or "?", for every time that any has."""
    parts = _COLON_BETWEEN_CHANNELS.split(line)
    stamped = [_STAMPED.findall(part) for part in parts]
    channels = [{_moment(stamp.strip()): value for stamp, value in pairs} for pairs in stamped]
    if any(len(channel) < len(pairs) for channel, pairs in zip(channels, stamped, strict=True)):
        raise ValueError("a time stamp comes twice in one channel")
    times = sorted({time for channel in channels for time in channel})
    return [
        ",".join(channel.get(time, "?") for time in times) if channel else part
        for part, channel in zip(parts, channels, strict=True)
    ]


def _moment(stamp: str) -> float:
    if value_of(stamp) is not None:
        return float(stamp)
    from pandas import Timestamp

    return Timestamp(stamp).timestamp()


def _true(tags: dict[str, list[str]], tag: str) -> bool:
    return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]


def _label(text: str, tags: dict[str, list[str]]) -> str:
    label, declared = tidy(text), tags.get("@classlabel", [])[1:]
    if not label or "," in label:
        raise ValueError("it does not end in a colon and a target")
    # Spaces both part the declared labels and lie within them.
    if declared and f" {label} " not in f" {' '.join(declared)} " and spelling(label) not in map(spelling, declared):
        raise ValueError(f"the label {label!r} is not among those of @classLabel")
    return label


def _sequence(channels: list[str], tags: dict[str, list[str]], first: Array | None) -> Array:
    if not channels:
        raise ValueError("it has a target and no values")
    values = [np.array(channel.replace("?", "nan").split(","), np.float64) for channel in channels]
    if len({len(channel) for channel in values}) > 1:
        raise ValueError(f"its channels differ in length, from {min(map(len, values))} to {max(map(len, values))}")
    sequence = np.stack(values, axis=1)
    if np.isinf(sequence).any():
        raise ValueError("a value is infinite")
    if first is not None and len(values) != first.shape[1]:
        raise ValueError(f"it has {len(values)} channel(s), and the first sequence has {first.shape[1]}")
    if (declared := tags.get("@dimensions")) and declared != [str(len(values))]:
        raise ValueError(f"it has {len(values)} channel(s), and @dimensions says {declared[0]}")
    if first is not None and _true(tags, "@equallength") and len(sequence) != len(first):
        raise ValueError(
            f"it has {len(sequence)} steps and the first sequence {len(first)}, though @equalLength is true"
        )
    return sequence

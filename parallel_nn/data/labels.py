"""Labels as users write them, and their numbers."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from parallel_nn.data.encoding import Label
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

_NUMBER = re.compile(r"[+-]?(\d{1,300}\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_DIGITS = re.compile(r"([0-9]{1,300})")


def tidy(text: str) -> str:
    """Text without what cannot be seen: spaces around it, their kind, and the way that accents are stored."""
    if text.isascii():
        return " ".join(text.split())
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def natural(text: str) -> tuple[list[Any], str]:
    """A sort key that puts "s2" before "s10", and is the same on every system and in every locale."""
    text = unicodedata.normalize("NFC", text)
    parts: list[Any] = _DIGITS.split(text.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, text


def value_of(label: Label) -> float | None:
    """The number that a label spells, if any."""
    if not isinstance(label, str):
        return label
    return (int(label) if label.isdecimal() else float(label)) if _NUMBER.fullmatch(label) else None


def _order(label: Label) -> tuple[Any, ...]:
    value = value_of(label)
    return value is None, value or 0, natural(str(label))


def numbered(labels: Array, name: str) -> tuple[Array, tuple[Label, ...]]:
    """Each label's number, and the different labels in natural order."""
    if labels.dtype.kind in "buif":
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            raise InputError(
                f"Label {np.isfinite(labels).argmin()} of {name} is NaN or infinite. Leave its pattern out."
            )
        if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 2**16:
            present = np.bincount(labels.astype(np.intp, copy=False)) > 0  # several times faster than sorting
            return (np.cumsum(present) - 1)[labels], tuple(np.flatnonzero(present).tolist())
        values, numbers = np.unique(labels, return_inverse=True)
        return numbers.astype(np.int64, copy=False), tuple(values.tolist())
    written = labels.tolist()
    plain = {label: _plain(label, name) for label in dict.fromkeys(written)}
    classes = tuple(sorted(set(plain.values()), key=_order))
    number = {label: index for index, label in enumerate(classes)}
    return np.array([number[plain[label]] for label in written], np.int64), classes


def is_one_hot(y: Array) -> bool:
    """Whether the last axis holds one 1 among zeros, wherever it is cut."""
    is_numeric = y.ndim > 1 and y.shape[-1] > 1 and y.dtype.kind in "buif"
    return is_numeric and bool(np.isin(y, (0, 1)).all() and (y.sum(axis=-1) == 1).all())


def _plain(label: Any, name: str) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label)
    if not isinstance(label, int | float) or label != label:
        raise InputError(f"{name} has the label {label!r}. Labels must be text or integers, with none missing.")
    return label


def matched(found: Sequence[Label], known: tuple[Label, ...]) -> tuple[Array, tuple[Label, ...]]:
    """The numbers of labels among the known ones, and the known ones followed by those that are new.

    A label that is not known as written may be known in another spelling: 1, "1" and "1.0"; "Cat" and "cat".
    """
    exact = {label: number for number, label in enumerate(known)}
    loose: dict[Any, list[int]] = {}
    for label in set(known).difference(found):
        loose.setdefault(spelling(label), []).append(exact[label])
    classes, numbers = list(known), []
    for label in found:
        alike = [exact[label]] if label in exact else loose.get(spelling(label), [])
        if len(alike) != 1:
            alike = [len(classes)]
            classes.append(label)
        numbers.append(alike[0])
    return np.array(numbers, np.int64), tuple(classes)


def spelling(label: Label) -> Any:
    """What the different spellings of one label have in common."""
    value = None if isinstance(label, bool) else value_of(label)
    return unicodedata.normalize("NFKC", tidy(str(label))).casefold().rstrip(".") if value is None else value

"""Which array holds the patterns and which the targets: among a file's arrays, or among a folder's files."""

import re
from collections.abc import Mapping
from pathlib import Path

from parallel_nn.data.dataset import Request, listed
from parallel_nn.errors import InputError, setting

Shape = tuple[int, ...]
Shapes = Mapping[str, Shape]

PATTERN_NAMES = ("x", "images", "image", "data", "features", "inputs", "patterns")
TARGET_NAMES = ("y", "labels", "label", "targets", "target")


def choose_pair(path: Path, shapes: Shapes, request: Request) -> tuple[str, str | None, list[str]]:
    """The names of the patterns and of their targets, and a note where the choice was not plain."""
    shapes, notes = _one_side(path, {name: shape for name, shape in shapes.items() if shape}, request)
    y = _asked_for(path, shapes, request)
    rest = [name for name in shapes if name != y]
    x = _one(rest, PATTERN_NAMES) or _only([name for name in rest if len(shapes[name]) > 1]) or _only(rest)
    if x is None:
        held = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:8]) or "no array"
        raise InputError(f"{path} holds {held}, so it is not clear which are the patterns. Name them x, and targets y.")
    if request.targets == "ignored" or request.purpose == "forecast":
        return x, None, notes
    rest.remove(x)
    if y := y or _one(rest, TARGET_NAMES):
        return x, y, notes
    fitting = [name for name in rest if shapes[name][0] == shapes[x][0]]
    y = _unnamed_targets(path, fitting, request) if request.targets == "required" or x != "x" else None
    return x, y, notes + [f"The targets of {path} are taken to be {y!r}."] * bool(y)


def _one_side(path: Path, shapes: Shapes, request: Request) -> tuple[Shapes, list[str]]:
    """Of a file with a training and a test set, the one that is asked for."""
    if not all(any(word in _words(name) for name in shapes) for word in ("train", "test")):
        return shapes, []
    side = "train" if request.like is None else "test"
    shapes = {name: shape for name, shape in shapes.items() if side in _words(name)}
    return shapes, [f"{path} holds a training and a test set; the {side} set is read: {listed(list(shapes))}."]


def _unnamed_targets(path: Path, fitting: list[str], request: Request) -> str | None:
    if len(fitting) > 1 and request.targets == "required":
        raise InputError(
            f"{path} has several arrays that could be targets: {listed(fitting)}. Give {setting('target')}."
        )
    return _only(fitting)


def labels_beside(path: Path) -> Path | None:
    """A file's labels, by the usual names: y_train.npy for X_train.npy, labels-idx1 for images-idx3."""

    def plain(name: str) -> list[str]:
        return [re.sub(r"^idx\d$", "idx", word) for word in _words(name.lower().removesuffix(".gz"))]

    words = plain(path.name)
    wanted = [
        [*words[:place], target, *words[place + 1 :]]
        for place, word in enumerate(words)
        if word in PATTERN_NAMES
        for target in TARGET_NAMES
    ]
    found = [file for file in path.parent.iterdir() if plain(file.name) in wanted and file.is_file()]
    return min(found, key=lambda file: (wanted.index(plain(file.name)), file.name), default=None)


def _asked_for(path: Path, shapes: Shapes, request: Request) -> str | None:
    if not request.settings.target:
        return None
    wanted = ",".join(request.settings.target)
    found = wanted if wanted in shapes else _only([name for name in shapes if name.casefold() == wanted.casefold()])
    if found is None and request.like is None:
        raise InputError(f"--target {wanted} is not among the arrays of {path}: {listed(list(shapes))}.")
    return found


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _one(names: list[str], usual: tuple[str, ...]) -> str | None:
    """The name that is the first of the usual ones, or else the only one that is, or has in it, any of them."""
    return (
        _only([name for name in names if name.lower() == usual[0]])
        or _only([name for name in names if name.lower() in usual])
        or _only([name for name in names if set(_words(name)) & set(usual)])
    )


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None

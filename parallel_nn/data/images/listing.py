"""The files of a folder of data, in an order that is the same on every system."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from parallel_nn.data.dataset import Request, listed, reading
from parallel_nn.data.labels import natural
from parallel_nn.data.sources import IMAGE_SUFFIXES, TABLE_SUFFIXES, suffix
from parallel_nn.errors import InputError, setting

_SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "__pycache__")
_PAPERS = ("readme", "license", "licence", "notes", "copying")
_UNREADABLE_IMAGES = (".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng")
_SIDES = {"train", "training", "test", "testing", "val", "valid", "validation"}

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    folder: Path
    ids: list[str]
    """Paths within the folder, with forward slashes."""
    labels: list[str] | None
    images: bool
    notes: list[str]


def list_folder(folder: Path, request: Request) -> Listing:
    """A folder's images or, if it holds mostly those, its tables; labelled by the sub-folder that each is in."""
    strays: list[Parts] = []
    with reading(folder, "a folder"):
        files = list(_walk(str(folder), (), frozenset(), strays))
    suffixes = [suffix(parts[-1]) for parts in files]
    images = [parts for parts, ending in zip(files, suffixes, strict=True) if ending in IMAGE_SUFFIXES]
    tables = [
        parts
        for parts, ending in zip(files, suffixes, strict=True)
        if ending in TABLE_SUFFIXES and not parts[-1].lower().startswith(_PAPERS)
    ]
    _require_readable(folder, files, suffixes)
    pictures = 2 * len(images) >= len(tables)
    chosen = images if pictures else tables
    if not chosen:
        holds = (
            f" It holds {listed(['/'.join(parts) for parts in files], 4)}; to read a file, name it." if files else ""
        )
        raise InputError(f"{folder} has no images and no tables in it.{holds}")
    labels = labels_from_names(folder, [parts[-1] for parts in chosen], request)
    if labels is None and request.targets != "ignored":
        chosen, labels = _labelled(folder, chosen)
    strays += sorted(set(files).difference(chosen))
    notes = []
    if strays:
        kind = ("images" if pictures else "recordings") + (" of a class" if labels else "")
        names = listed(["/".join(parts) for parts in strays], 3)
        notes.append(f"Passed over {len(strays):,} file(s) in {folder} that are not {kind}: {names}.")
    return Listing(folder, ["/".join(parts) for parts in chosen], labels, pictures, notes)


def labels_from_names(folder: Path, names: list[str], request: Request) -> list[str] | None:
    """The labels that files have in their names, if the settings say where. Later files may be labelled otherwise."""
    pattern = request.settings.label_from
    if pattern is None or request.targets == "ignored":
        return None
    matches = [re.search(pattern, name) for name in names]
    labels = [next(filter(None, found.groups()), found[0]) if found else "" for found in matches]
    if not all(labels) and (request.like is None or any(labels)):
        raise InputError(
            f"{setting('label_from')} {pattern} finds no label in the name of {folder / names[labels.index('')]}. "
            "Give a pattern that fits every name, with the label in brackets."
        )
    return labels if all(labels) else None


def _walk(folder: str, inside: Parts, above: frozenset[str], strays: list[Parts]) -> Iterator[Parts]:
    real = os.path.realpath(folder)
    if real in above:  # a link to a folder that it lies in
        return
    with os.scandir(folder) as entries:
        ordered = sorted(entries, key=lambda entry: natural(entry.name))
    for entry in ordered:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FOLDERS:
            strays.append((*inside, entry.name))
        elif entry.is_dir():
            yield from _walk(entry.path, (*inside, entry.name), above | {real}, strays)
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is named when it is read
            yield (*inside, entry.name)
        else:
            strays.append((*inside, entry.name))


def _require_readable(folder: Path, files: list[Parts], suffixes: list[str]) -> None:
    for parts, ending in zip(files, suffixes, strict=True):
        if ending in _UNREADABLE_IMAGES and not any(
            folder.joinpath(*parts).with_suffix(s).exists() for s in (".jpg", ".JPG")
        ):
            raise InputError(
                f"{folder.joinpath(*parts)} is a kind of image that cannot be read. Convert it to JPEG or PNG."
            )


def _labelled(folder: Path, files: list[Parts]) -> tuple[list[Parts], list[str] | None]:
    depth = 0
    while len({parts[depth] for parts in files}) == 1 and all(len(parts) > depth + 2 for parts in files):
        depth += 1  # one folder around the classes, as unpacking an archive leaves it
    inside = [parts for parts in files if len(parts) > depth + 1]
    if 2 * len(inside) < len(files):
        return files, None
    classes = list(dict.fromkeys(parts[depth] for parts in inside))
    if len(classes) > 1 and all(name.lower() in _SIDES for name in classes):
        raise InputError(
            f"{folder} holds the folders {listed(classes)}, which are parts of the data and not classes. "
            f"Name the training folder as DATA, and the other with {setting('test')}."
        )
    return inside, [parts[depth] for parts in inside]

"""Folders of images or of recordings, and single images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from parallel_nn import kernels
from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import BLOCK_BYTES, UINT8, Stack
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.encoding import Ink
from parallel_nn.data.images.image_files import decoded, opened, upright_sides
from parallel_nn.data.images.listing import Listing, labels_from_names, list_folder
from parallel_nn.data.images.pictures import at_levels, ink_notes, stretched, treated
from parallel_nn.data.images.scans import usual_ink
from parallel_nn.data.threads import in_order
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array
from parallel_nn.resources.cores import usable_cores
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.data import DataSettings

_SAMPLE = 64
_KEPT_PIXELS = 1024 * 1024
"""Images of one size keep it, up to this."""
_DEFAULT_SIDE = 128
_COMPILED_PIXELS, _PHOTOGRAPH_PIXELS = 2 * 10**8, 60_000
"""Above the first, the resizing kernel repays the loading of numba. An image counts as at least the second."""
_SCAN_SIDE = 1000
"""A larger scan is reduced towards this before its ink is looked for."""


def read_folder(folder: Path, request: Request) -> Dataset:
    if request.purpose == "forecast":
        raise InputError(f"--task forecast takes one series, and {folder} is a folder. Name a table or an array.")
    listing = list_folder(folder, request)
    if listing.images:
        data = _images(str(folder), listing, request)
    else:
        from parallel_nn.data.tables.sources import read_recordings

        data = read_recordings(listing, request)
    return replace(data, files=tuple(folder / name for name in listing.ids))


def read_image_file(path: Path, request: Request) -> Dataset:
    if request.purpose == "forecast":
        raise InputError(f"--task forecast takes one series, and {path} is an image. Name a table or an array.")
    return _images(
        str(path),
        Listing(path.parent, [path.name], labels_from_names(path.parent, [path.name], request), True, []),
        request,
    )


@dataclass(frozen=True)
class _Decoder:
    """Turns files into patterns. It is called on several threads, and each file's result depends on that file alone."""

    folder: Path
    settings: DataSettings
    sides: tuple[int, ...]
    usual: Ink | None
    compiled: bool
    resized: list[str] = field(default_factory=list)
    paged: list[str] = field(default_factory=list)

    def __call__(self, names: list[str]) -> Array:
        block = np.empty((len(names), *self.sides, *[3] * self.settings.colour), UINT8)
        for place, name in enumerate(names):
            with opened(self.folder / name) as image:
                if upright_sides(image) != self.sides:
                    self.resized.append(name)
                if image.format != "MPO" and getattr(image, "is_animated", False):
                    self.paged.append(name)
                if self.settings.crop or self.settings.binarize:
                    block[place] = self._scan(image)
                else:
                    self._photo(image, block[place])
        return block

    def _photo(self, image: Image.Image, out: Array) -> None:
        image = decoded(image, self.settings.colour, self.sides)
        if self.compiled and image.size != self.sides[::-1]:
            kernels.resizing.resize(np.asarray(image), out)
        else:
            out[...] = stretched(image, self.sides)

    def _scan(self, image: Image.Image) -> Array:
        side = max(_SCAN_SIDE, *self.sides)
        image = decoded(image, self.settings.colour, (side, side))
        if (factor := min(image.size) // side) > 1:
            image = image.reduce(factor)
        return treated(np.asarray(image)[None], self.settings, self.sides, self.usual, scanned=True)[0]


def _images(name: str, listing: Listing, request: Request) -> Dataset:
    settings, like, notes = request.settings, request.like, listing.notes
    sample = [
        listing.folder / listing.ids[n] for n in np.unique(np.linspace(0, len(listing.ids) - 1, _SAMPLE, dtype=int))
    ]
    if like is not None and (like.columns or len(like.shape) == 1):
        raise InputError(f"{name} holds images, but the model was trained on patterns of shape {like.shape}.")
    sides = like.shape[:2] if like else settings.sides or _default_sides(sample)
    limits.require_pixels(sides[0], sides[1], "--size")
    usual = like.usual_ink if like else None
    if usual is None and (settings.crop or settings.binarize):
        usual = usual_ink(map(_thumbnail, sample[::4] if len(sample) > 32 else sample))
        notes += ink_notes(name, usual, settings)
    compiled = (
        not settings.colour and len(listing.ids) * max(sides[0] * sides[1], _PHOTOGRAPH_PIXELS) > _COMPILED_PIXELS
    )
    decoder = _Decoder(listing.folder, settings, sides, usual, compiled)
    shape = (len(listing.ids), *sides, *[3] * settings.colour)
    require_memory(8 * int(np.prod(shape[1:])), f"An image of that {setting('size')}", "Give a smaller one.")

    def blocks() -> Iterator[Array]:
        yield from _on_all_cores(decoder, listing.ids, max(1, BLOCK_BYTES // int(np.prod(shape[1:]))))
        notes.extend(note for note in _remarks(name, decoder, like is not None) if note not in notes)

    values = Stack(name, shape, UINT8, blocks)
    values = at_levels(values, like.levels) if like and not settings.binarize else values
    labels = None if listing.labels is None else np.array(listing.labels)
    return Dataset(name, "images", values, settings, targets=labels, ids=listing.ids, usual_ink=usual, notes=notes)


def _default_sides(sample: list[Path]) -> tuple[int, int]:
    """The size that the sampled images share; or else their median size, shrunk to a side of `_DEFAULT_SIDE`."""
    sides = []
    for path in sample:
        with opened(path) as image:
            sides.append(upright_sides(image))
    height, width = np.sort(sides, axis=0)[len(sides) // 2].tolist()
    if sides.count((height, width)) >= 0.9 * len(sides) and height * width <= _KEPT_PIXELS:
        return height, width
    scale = min(1, _DEFAULT_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _thumbnail(path: Path) -> Array:
    with opened(path) as image:
        small = decoded(image, False, (512, 512))
        return np.asarray(small.reduce(max(1, min(small.size) // 512)))[None]


def _on_all_cores(decode: Callable[[list[str]], Array], names: list[str], most: int) -> Iterator[Array]:
    """Blocks of at most `most` decoded files, in order, with only a few in hand at a time."""
    threads = min(usable_cores(), len(names))
    count = max(1, min(most, 32, len(names) // (8 * threads)))
    return in_order(decode, (names[first : first + count] for first in range(0, len(names), count)), threads)


def _remarks(name: str, decoder: _Decoder, later: bool) -> Iterator[str]:
    if decoder.resized and not decoder.settings.sides:
        why = (
            "the size of the training images"
            if later
            else f"the default for these; {setting('size')} WIDTHxHEIGHT sets another"
        )
        yield (
            f"Resized {len(set(decoder.resized)):,} image(s) of {name}, such as {min(decoder.resized)}, "
            f"to {decoder.sides[1]}x{decoder.sides[0]}, {why}."
        )
    if decoder.paged:
        yield f"Read only the first page of {len(set(decoder.paged)):,} image(s), such as {min(decoder.paged)}."

"""The steps that each image goes through alone: grey, ink and ground, crop, size."""

from dataclasses import replace
from typing import Any

import numpy as np

from parallel_nn.data.arrays.stacks import BLOCK_BYTES, FLOAT32, UINT8, Stack
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.encoding import Ink
from parallel_nn.data.images import scans
from parallel_nn.data.limits import require_pixels
from parallel_nn.errors import setting
from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.data import DataSettings

_BILINEAR = 2
"""Pillow's number for it; Pillow is imported only where an image is resized."""


def treat_array(data: Dataset, request: Request) -> Dataset:
    """A dataset of images (patterns, height, width[, channels]) with the settings' steps applied as it is read."""
    settings, x = request.settings, data.values
    require_pixels(x.shape[1], x.shape[2], f"Each image of {data.name}")
    channels = (3,) if settings.colour else ()
    if x.shape[3:] != channels:
        white = levels_of(next(x.blocks()))[1] if x.shape[3:] in ((2,), (4,)) else 255
        x = x.changed(lambda block: _recoloured(block, settings.colour, white), (*x.shape[1:3], *channels), x.dtype)
    sides = settings.sides or x.shape[1:3]
    if not settings.crop and not settings.binarize and sides == x.shape[1:3]:
        return replace(data, values=x)
    require_pixels(sides[0], sides[1], "--size")
    usual = request.like.usual_ink if request.like else None
    if usual is None and (settings.crop or settings.binarize):
        usual = scans.usual_ink([grey(next(x.blocks())[:2000])])
        data.notes.extend(ink_notes(data.name, usual, settings))
    dtype = UINT8 if settings.binarize or x.dtype == UINT8 else FLOAT32
    rows = max(1, BLOCK_BYTES // (max(sides[0] * sides[1], x.shape[1] * x.shape[2]) * 4))
    pieces = replace(x, blocks=lambda: (b[i : i + rows] for b in x.blocks() for i in range(0, len(b), rows)))
    values = pieces.changed(lambda block: treated(block, settings, sides, usual), (*sides, *channels), dtype)
    return replace(data, values=values, usual_ink=usual)


def ink_notes(name: str, usual: Ink, settings: DataSettings) -> list[str]:
    if usual != "none" or settings.ink:
        return []
    return [
        f"{name} looks like photographs, so each is cut at its mean grey. "
        f"For scans, give {setting('ink')} dark or {setting('ink')} light."
    ]


def treated(
    images: Array, settings: DataSettings, sides: tuple[int, ...], usual: Ink | None, scanned: bool = False
) -> Array:
    """Images (n, height, width[, 3]) binarised, cropped and resized as the settings say."""
    if not settings.crop and not settings.binarize:
        return np.stack([resized(image, sides) for image in images])
    inks = scans.binarized(grey(images), usual, settings.ink, scanned)
    if settings.binarize and not settings.crop and inks.shape[1:] == sides:
        return inks
    results = []
    for image, ink in zip(images, inks, strict=True):
        box = scans.ink_box(ink) if settings.crop else ...
        results.append(scans.recut(resized(ink[box], sides)) if settings.binarize else resized(image[box], sides))
    return np.stack(results)


def resized(image: Array, sides: tuple[int, ...]) -> Array:
    """One image stretched to (height, width): bilinear, and averaging over all that a pixel covers when it shrinks."""
    from PIL import Image

    require_memory(
        sides[0] * sides[1] * image[:1, :1].size * 8, f"An image of that {setting('size')}", "Give a smaller one."
    )
    if image.dtype != UINT8 and image.ndim == 3:
        return np.stack([resized(image[..., channel], sides) for channel in range(3)], axis=-1)
    image = image if image.dtype == UINT8 else image.astype(np.float32)
    if image.shape[:2] == sides:
        return image
    return stretched(Image.fromarray(image), sides)


def stretched(image: Any, sides: tuple[int, ...]) -> Array:
    """A Pillow image resized first across and then down: Pillow's own order, and so its rounding, varies."""
    for size in ((sides[1], image.height), (sides[1], sides[0])):
        image = image if image.size == size else image.resize(size, _BILINEAR)
    return np.asarray(image)


def grey(images: Array) -> Array:
    """The luma (ITU-R 601) of images (n, height, width, 3), rounded as Pillow does it. Grey images pass through."""
    if images.ndim == 3:
        return images
    red, green, blue = np.moveaxis(images, -1, 0)
    if images.dtype.kind == "f":
        return green + 0.299 * (red - green) + 0.114 * (blue - green)  # exact where the three are equal
    return ((red * np.int32(19595) + green * np.int32(38470) + blue * np.int32(7471) + 32768) >> 16).astype(
        images.dtype
    )


def _recoloured(images: Array, colour: bool, white: float) -> Array:
    if images.shape[3:] in ((2,), (4,)):
        opacity = images[..., -1:] / white
        over_white = images[..., :-1] * opacity + white * (1 - opacity)
        images = (over_white if images.dtype.kind == "f" else np.rint(over_white)).astype(images.dtype)
        images = images[..., 0] if images.shape[3] == 1 else images
    if not colour:
        return grey(images)
    return images if images.ndim == 4 else np.repeat(images[..., None], 3, axis=3)


def levels_of(sample: Array) -> tuple[float, float]:
    """The values that stand for black and white in an array, judged from some of its images."""
    low, high = float(sample.min()), float(sample.max())
    if low < 0:
        return low, high
    return 0, next((white for white in (1, 16, 255, 4095, 65535) if high <= white), high)


def at_levels(x: Stack, levels: tuple[float, float]) -> Stack:
    """Images of 0..255 on the scale of the array that a model was trained on."""
    if levels == (0, 255):
        return x
    table = np.linspace(*levels, 256, dtype=np.float32)
    return x.changed(lambda block: table[block], x.shape[1:], FLOAT32)

"""Ink and ground in a scan: under uneven light, with specks, and with ink of either shade."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from parallel_nn.models.patterns import Array

Ink = Literal["dark", "light"]

_DEEPEST_SHADOW = 0.3
"""Paper is taken to be at least this bright, relative to the brightest paper. Anything darker is ink."""
_FAINTEST_INK = 0.1
"""An image with nothing this much darker than its paper is blank."""
_SPECK = 0.05
"""A blot with less than this share of the largest one's ink may be a speck."""


def binarized(x: Array, usual: Ink | None = None, ink: Ink | None = None, scanned: bool = False) -> Array:
    """Images (patterns, height, width) as uint8, with ink 255 and ground 0.

    Each grey image shows by itself whether its ink is dark or light; where it does not, the `usual` shade holds, which
    by default is judged from all of x. An image of two values keeps every pixel and takes the usual shade, so that a
    pattern with more ink than ground is not turned over; only a `scanned` one with a clean margin decides for itself.
    `ink` overrules all that. Patterns that are flat vectors are taken as images of one row.
    """
    if x.ndim == 2:
        return binarized(x[:, None], usual, ink, scanned)[:, 0]
    low, high = x.min(axis=(1, 2), keepdims=True), x.max(axis=(1, 2), keepdims=True)
    plain = ((x == low) | (x == high)).all(axis=(1, 2))
    light = np.full(len(x), (ink or usual or usual_ink([x])) == "light")
    if ink is None:
        shown = np.zeros(len(x))
        if not plain.all():
            shown[~plain] = _lightness(x[~plain])
        if scanned and plain.any():
            shown[plain] = _clean_margin(x[plain] == high[plain])
        light = np.where(abs(shown) > 0.3, shown > 0, light)
    mask = np.where(low == high, x > (0 if light.all() and x.max() <= 1 else 127), x == high) == light[:, None, None]
    if scanned:
        mask &= low != high
    if not plain.all():
        pages = x[~plain].astype(np.float32)
        turned = high[~plain].astype(np.float32) + np.maximum(low[~plain], 0) - pages
        mask[~plain] = _dark_ink(np.where(light[~plain, None, None], turned, pages - np.minimum(low[~plain], 0)))
    return mask.view(np.uint8) * np.uint8(255)


def usual_ink(samples: Iterable[Array]) -> Ink:
    """The shade of ink in most images of some arrays (patterns, height, width): that which is rarer, above all at the edge.

    In patterns of 0 and 1, or of -1 and 1, the 1 is ink.
    """
    bright = []
    for images in samples:
        if images.max() == 1 and np.isin(images, (-1, 0, 1)).all():
            return "light"
        high = images > (images.min(axis=(1, 2), keepdims=True) / 2 + images.max(axis=(1, 2), keepdims=True) / 2)
        bright.append((high.mean(axis=(1, 2)) + _edge(high).mean(axis=1)) / 2)
    return "dark" if np.concatenate(bright).mean() > 0.5 else "light"


def ink_box(ink: Array) -> tuple[slice, slice]:
    """The bounding box of the writing in one binarised image, without stray specks or a scanner's dark edge."""
    from scipy import ndimage

    blots, count = ndimage.label(ink, np.ones((3, 3)))
    if count == 0:
        return slice(None), slice(None)
    boxes = np.array([(r.start, c.start, r.stop, c.stop) for r, c in ndimage.find_objects(blots)])
    sizes = np.bincount(blots.ravel())[1:]
    inner = ((boxes[:, :2] > 0) & (boxes[:, 2:] < ink.shape)).all(axis=1)
    if (sizes * inner).max() > max(0.001 * ink.size, 8):
        sizes = np.where(inner | ~_frames(blots, sizes, boxes), sizes, 0)
    kept = sizes >= 4 * _SPECK * sizes.max()
    # A smaller blot belongs to the writing if it is close: the dot of an i, a piece of a broken stroke.
    for _ in range(8):
        first, last = boxes[kept, :2].min(axis=0), boxes[kept, 2:].max(axis=0)
        gap = np.maximum(boxes[:, :2] - last, first - boxes[:, 2:]).max(axis=1) / (last - first).max()
        near = ((sizes >= _SPECK * sizes.max()) & (gap <= 0.35)) | (
            (sizes >= 0.2 * _SPECK * sizes.max()) & (gap <= 0.04)
        )
        if not (near & ~kept).any():
            break
        kept |= near
    return slice(first[0], last[0]), slice(first[1], last[1])


def recut(coverage: Array) -> Array:
    """Ink again after resizing: cut at half of what a stroke covers, which is 0.5 unless it is thinner than a pixel."""
    touched = coverage[coverage > 0]
    stroke = np.partition(touched, len(touched) * 9 // 10)[len(touched) * 9 // 10] if len(touched) else 255
    return (coverage > stroke // 2).view(np.uint8) * np.uint8(255)


def _frames(blots: Array, sizes: Array, boxes: Array) -> Array:
    """Which blots lie almost wholly in the outermost tenth of the image and run along half of a side."""
    height, width = blots.shape
    middle = blots[height // 10 : height - height // 10, width // 10 : width - width // 10]
    within = np.bincount(middle.ravel(), minlength=len(sizes) + 1)[1:]
    return (
        (within < 0.05 * sizes)
        & (2 * (boxes[:, 2:] - boxes[:, :2]) > blots.shape).any(axis=1)
        & (min(blots.shape) >= 48)
    )


def _edge(images: Array) -> Array:
    return np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], axis=1)


def _clean_margin(high: Array) -> Array:
    """For images of two values: 1 where a clean, wide margin shows the ink to be light, -1 dark, else 0."""
    edge, whole = _edge(high).mean(axis=1), high.mean(axis=(1, 2))
    return ((edge < 0.05) & (whole < 0.4)) * 1.0 - ((edge > 0.95) & (whole > 0.6))


def _lightness(images: Array) -> Array:
    """From -1 for dark ink to 1 for light: the skew of the differences from the ground."""
    from scipy import ndimage

    stride = max(1, max(images.shape[1:]) // 400)
    images = images[:, ::stride, ::stride].astype(np.float32)
    height, width = images.shape[1:]
    edge = _edge(images)
    ground = np.median(edge, axis=1, keepdims=True)
    even = (abs(edge - ground) < 0.1 * np.ptp(images, axis=(1, 2))[:, None]).mean(axis=1)
    differences = images - ground[..., None]
    shaded = even < (0.9 if min(height, width) >= 32 else 0)
    if shaded.any():  # a median over a coarse grid follows a shadow, and passes over strokes
        step = max(1, max(height, width) // 24)
        coarse = ndimage.median_filter(
            images[shaded, step // 2 :: step, step // 2 :: step], (1, 11, 11), mode="nearest"
        )
        rows = np.minimum(np.arange(height) // step, coarse.shape[1] - 1)
        columns = np.minimum(np.arange(width) // step, coarse.shape[2] - 1)
        differences[shaded] = images[shaded] - coarse[:, rows][:, :, columns]
    differences /= np.maximum(abs(differences).max(axis=(1, 2), keepdims=True), 1e-30)
    cubes = differences * differences * differences
    return cubes.sum(axis=(1, 2)) / np.maximum(abs(cubes).sum(axis=(1, 2)), 1e-30)


def _dark_ink(pages: Array) -> Array:
    """Where pages (n, height, width) are darker than their paper by half as much as their strokes are."""
    from scipy import ndimage

    if min(pages.shape[1:]) >= 96:
        pages = ndimage.uniform_filter(pages, (1, 3, 3))  # a sensor's grain
    paper = np.maximum(_paper(pages), _DEEPEST_SHADOW * pages.max(axis=(1, 2), keepdims=True))
    depth = 1 - pages / np.maximum(paper, 1e-30)
    ordered = np.sort(depth.reshape(len(depth), -1), axis=1)
    count, each = ordered.shape[1], np.arange(len(depth))
    # The lighter part of a page is all paper, so its spread tells the grain even where ink covers half of the image.
    level = ordered[:, count * 3 // 10]
    grain = np.minimum(level + 7 * (level - ordered[:, count // 10]), 0.75 * ordered[:, -1])
    marked = np.maximum(1, (ordered > np.maximum(grain, _FAINTEST_INK)[:, None]).sum(axis=1))
    stroke = ordered[each, count - 1 - marked // 4]
    return depth > np.maximum(np.maximum((level + stroke) / 2, grain), _FAINTEST_INK)[:, None, None]


def _paper(pages: Array) -> Array:
    """Pages with their strokes painted over: a closing wider than any stroke, which leaves shadows where they are."""
    from scipy import ndimage

    if min(pages.shape[1:]) < 32:
        return pages.max(axis=(1, 2), keepdims=True)
    reach = min(pages.shape[1:]) // 6
    window = (1, 2 * reach + 1, 2 * reach + 1)
    padded = np.pad(pages, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
    return ndimage.minimum_filter(ndimage.maximum_filter(padded, window), window)[:, reach:-reach, reach:-reach]

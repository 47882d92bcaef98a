"""Ink and ground in a scan: under uneven light, with specks, and with ink of either shade."""

from collections.abc import Iterable

import numpy as np

from parallel_nn.data.encoding import Ink
from parallel_nn.models.patterns import Array

_DEEPEST_SHADOW = 0.3
"""Paper is taken to be at least this bright, relative to the brightest paper. Anything darker is ink."""
_FAINTEST_INK = 0.1
"""An image with nothing this much darker than its paper is blank."""
_LEAST_SCAN = 32
_SPECK = 0.05
"""A blot with less than this share of the largest one's ink may be a speck."""


def binarized(x: Array, usual: Ink | None = None, ink: Ink | None = None, scanned: bool = False) -> Array:
    """Images (patterns, height, width) as uint8, with ink 255 and ground 0.

    Each grey image shows by itself whether its ink is dark or light; where it does not, the `usual` shade holds,
    which by default is judged from all of x. An image of two values keeps every pixel and takes the usual shade, so
    that a pattern with more ink than ground is not turned over; only a `scanned` one with a clean margin decides for
    itself. Photographs, which have no ink, are cut at their mean. `ink` overrules all that.
    Flat patterns are taken as images of one row.
    """
    if x.ndim == 2:
        return binarized(x[:, None], usual, ink, scanned)[:, 0]
    usual = ink or usual or usual_ink([x])
    if usual == "none":
        return (x > x.mean(axis=(1, 2), keepdims=True)).view(np.uint8) * np.uint8(255)
    low, high = x.min(axis=(1, 2), keepdims=True), x.max(axis=(1, 2), keepdims=True)
    plain = ((x == low) | (x == high)).all(axis=(1, 2))
    light = np.full(len(x), usual == "light")
    if ink is None:
        shown = np.zeros(len(x))
        if not plain.all():
            shown[~plain] = _lightness(x[~plain])
        if scanned and plain.any():
            shown[plain] = _clean_margin(x[plain] == high[plain])
        light = np.where(abs(shown) > 0.3, shown > 0, light)
    mask = np.where(low == high, (x > 127) | (x == 1), x == high) == light[:, None, None]
    if scanned:
        mask &= low != high
    if not plain.all():
        mask[~plain] = _ink(x[~plain].astype(np.float32), light[~plain, None, None])
    return mask.view(np.uint8) * np.uint8(255)


def usual_ink(samples: Iterable[Array]) -> Ink:
    """The shade of ink in most images of some arrays (patterns, height, width).

    Of two values the ink is the rarer, above all at the edge; but of 0 and 1, or -1 and 1, it is the 1.
    """
    votes, grey = [], True
    for images in samples:
        if images.max() == 1 and np.isin(images, (-1, 0, 1)).all():
            return "light"
        low, high = images.min(axis=(1, 2), keepdims=True), images.max(axis=(1, 2), keepdims=True)
        if ((images == low) | (images == high)).all():
            grey = False
            bright = images > (low / 2 + high / 2) - ((low == high) & (high > 0))
            votes.append(1 - bright.mean(axis=(1, 2)) - _edge(bright).mean(axis=1))
        else:
            grey &= min(images.shape[1:]) >= _LEAST_SCAN
            votes.append(_lightness(images[:: max(1, len(images) // 64)]))
    if grey and sum(map(len, votes)) >= 3 and np.median(abs(np.concatenate(votes))) < 0.5:
        return "none"
    return "light" if np.concatenate(votes).mean() > 0 else "dark"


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
    rim = min(images.shape[1:]) // 96 and min(images.shape[1:]) // 20  # where a scanner leaves a dark edge
    images = images[:, rim : -rim or None : stride, rim : -rim or None : stride].astype(np.float32)
    height, width = images.shape[1:]
    edge = _edge(images)
    ground = np.median(edge, axis=1, keepdims=True)
    even = (abs(edge - ground) < 0.1 * np.ptp(images, axis=(1, 2))[:, None]).mean(axis=1)
    differences = images - ground[..., None]
    shaded = even < (0.9 if min(height, width) >= _LEAST_SCAN else 0)
    if shaded.any():  # a median over a coarse grid follows a shadow, and passes over strokes
        step = max(1, max(height, width) // 24)
        coarse = ndimage.median_filter(
            images[shaded, step // 2 :: step, step // 2 :: step], (1, 15, 15), mode="nearest"
        )
        rows = np.minimum(np.arange(height) // step, coarse.shape[1] - 1)
        columns = np.minimum(np.arange(width) // step, coarse.shape[2] - 1)
        # At a shadow's edge the ground may be anything between that of the neighbouring cells.
        low, high = (bound[:, rows][:, :, columns] for bound in _extremes(coarse, 3))
        differences[shaded] = images[shaded] - images[shaded].clip(low, high)
    differences /= np.maximum(abs(differences).max(axis=(1, 2), keepdims=True), 1e-30)
    cubes = differences * differences * differences
    return cubes.sum(axis=(1, 2)) / np.maximum(abs(cubes).sum(axis=(1, 2)), 1e-30)


def _ink(images: Array, light: Array) -> Array:
    images -= np.minimum(images.min(axis=(1, 2), keepdims=True), 0)
    if min(images.shape[1:]) < _LEAST_SCAN:  # too small to show a shadow: cut halfway from the ground to the strokes
        depth = np.where(light, images, -images)
        depth -= depth.min(axis=(1, 2), keepdims=True)
        depth /= depth.max(axis=(1, 2), keepdims=True)
        return 2 * depth > np.square(depth).sum(axis=(1, 2), keepdims=True) / depth.sum(axis=(1, 2), keepdims=True)
    if light.any():
        # A shadow dims chalk, but in a negative it brightens the ground. Under a square root neither hides a stroke.
        roots = np.sqrt(images + 0.1 * images.max(axis=(1, 2), keepdims=True))
        turned = roots.max(axis=(1, 2), keepdims=True) + roots.min(axis=(1, 2), keepdims=True) - roots
        images = np.where(light, turned, images)
    return _dark_ink(images)


def _dark_ink(pages: Array) -> Array:
    """Where pages (n, height, width) are darker than their paper by half as much as their strokes are."""
    from scipy import ndimage

    if min(pages.shape[1:]) >= 96:
        pages = ndimage.uniform_filter(pages, (1, 3, 3))  # a sensor's grain
    paper = np.maximum(_paper(pages), _DEEPEST_SHADOW * pages.max(axis=(1, 2), keepdims=True))
    depth = 1 - pages / np.maximum(paper, 1e-30)
    # The lighter part of a page is all paper, so its spread tells the grain even where ink covers half of the image.
    tenth, level = np.quantile(depth.reshape(len(depth), -1), (0.1, 0.3), axis=1)[..., None, None]
    grain = np.minimum(level + 8 * (level - tenth), 0.75 * depth.max(axis=(1, 2), keepdims=True))
    # Strokes have sharp edges and what is left of a shadow has none, so the depth of the ink is measured at edges.
    low, high = _extremes(depth, 3 + 2 * (min(pages.shape[1:]) // 100))
    contrast = high - low
    weights = np.where(contrast > _FAINTEST_INK, np.square(np.square(contrast)), 0)
    total = weights.sum(axis=(1, 2), keepdims=True)
    stroke = np.where(total > 0, (weights * high).sum(axis=(1, 2), keepdims=True) / np.maximum(total, 1e-30), np.inf)
    faint = (contrast > 0.35 * stroke) & (2 * depth > high + low)  # Bernsen's rule, for a lighter touch of the pen
    return ((2 * depth > stroke + level) | faint) & (depth > np.maximum(grain, _FAINTEST_INK))


def _extremes(images: Array, side: int) -> tuple[Array, Array]:
    from scipy import ndimage

    return ndimage.minimum_filter(images, (1, side, side)), ndimage.maximum_filter(images, (1, side, side))


def _paper(pages: Array) -> Array:
    """Pages with their strokes painted over: a closing wider than any stroke, which leaves shadows where they are."""
    from scipy import ndimage

    reach = min(pages.shape[1:]) // 8
    window = (1, 2 * reach + 1, 2 * reach + 1)
    padded = np.pad(pages, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
    return ndimage.minimum_filter(ndimage.maximum_filter(padded, window), window)[:, reach:-reach, reach:-reach]

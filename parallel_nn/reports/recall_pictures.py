"""Pictures of probes and of what a memory makes of them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from parallel_nn.models.patterns import Array

SIDE = 96
"""Small patterns are enlarged to about this many pixels."""
MOST_FRAMES = 120
GAP = 6
GROUND = (110, 130, 160)
"""Not a grey, so that the edge of any pattern shows."""


def picture(pattern: Array) -> Image.Image:
    """A pattern from black to white over its own range. A vector is folded into a square."""
    values = pattern.astype(float)
    spread = np.ptp(values)
    levels = np.rint(255 * ((values - values.min()) / spread if spread else values > 0)).astype(np.uint8)
    if levels.ndim != 2 and levels.shape[2:] != (3,):
        side = math.isqrt(levels.size - 1) + 1
        levels = np.pad(levels.ravel(), (0, -levels.size % side), constant_values=128).reshape(-1, side)
    return Image.fromarray(levels)


def sheet(rows: Sequence[Array]) -> Image.Image:
    """A grid with a row for each stack of patterns."""
    cells = [[_cell(pattern) for pattern in row] for row in rows]
    width, height = (side + GAP for side in cells[0][0].size)
    grid = Image.new("RGB", (GAP + width * len(cells[0]), GAP + height * len(cells)), GROUND)
    for down, row in enumerate(cells):
        for across, cell in enumerate(row):
            grid.paste(cell, (GAP + across * width, GAP + down * height))
    return grid


def write_animation(path: Path, states: Array) -> None:
    """A GIF of states (probes, frames, ...), side by side, which lingers on the first and the last frame."""
    shown = np.unique(np.linspace(0, states.shape[1] - 1, MOST_FRAMES).round().astype(int))
    frames = [sheet([states[:, frame]]) for frame in shown]
    durations = [700, *[120] * (len(frames) - 2), 1500][: len(frames)]
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def _cell(pattern: Array) -> Image.Image:
    image = picture(pattern)
    scale = max(1, round(SIDE / max(image.size)))
    return image.resize((scale * image.width, scale * image.height), Image.Resampling.NEAREST)

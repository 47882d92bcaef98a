"""Made-up scans: one numeral under the conditions of a real one."""

import numpy as np
from PIL import Image, ImageDraw

SHADOWS = ("none", "gradient", "half", "corner", "band", "vignette")


def numeral(side=240, width=12, shift=(0, 0), scale=1.0):
    """A 4 as a mask (side, side)."""
    page = Image.new("L", (side, side))
    pen = ImageDraw.Draw(page)
    for stroke in (((0.1, -0.25), (-0.2, 0.1), (0.2, 0.1)), ((0.1, -0.25), (0.1, 0.25))):
        pen.line(
            [(side * (0.5 + x * scale) + shift[0], side * (0.5 + y * scale) + shift[1]) for x, y in stroke], 255, width
        )
    return np.asarray(page) > 0


def light(side, shadow):
    y, x = np.mgrid[:side, :side] / side
    return {
        "none": np.ones_like(x),
        "gradient": 1 - 0.6 * x,
        "half": np.where(x > 0.55, 0.5, 1),
        "corner": np.where(x + y > 1.15, 0.45, 1),
        "band": 1 - 0.5 * np.exp(-(((y - 0.5) / 0.3) ** 2)),
        "vignette": 1 - 1.1 * ((x - 0.5) ** 2 + (y - 0.5) ** 2),
    }[shadow]


def scan(mask, shadow="none", paper=235, ink=40, grain=3, specks=0, seed=0):
    random, side = np.random.default_rng(seed), len(mask)
    page, size = np.where(mask, ink, paper).astype(float), max(1, side // 80)
    for speck in range(specks):
        along, depth = random.integers(side - size), random.integers(1, side // 12)
        row, column = (along, depth) if speck % 2 else (side - size - depth, along)
        page[row : row + size, column : column + size] = ink
    return (page * light(side, shadow) + random.normal(0, grain, page.shape)).clip(0, 255).astype(np.uint8)

"""One image file as upright 8-bit grey or RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from parallel_nn.data import limits
from parallel_nn.data.dataset import reading
from parallel_nn.errors import InputError
from parallel_nn.resources.memory import require_memory

# Named, so that no file can start a plug-in that runs another program, as EPS does.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "DIB", "TIFF", "WEBP", "AVIF", "JPEG2000", "PCX", "TGA")
_SMALL_BYTES = 100_000
_SIDEWAYS = (5, 6, 7, 8)
_BITS, _PHOTOMETRIC, _SAMPLE_FORMAT = 258, 262, 339

# Pillow warns below our own limit on pixels, and on threads, where a filter cannot be set for a while only.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An image of which only the header has been read. Errors in reading the rest name the file too."""
    # Given a name and not a file, Pillow maps an uncompressed TIFF, and scrambles one that lies sideways.
    with reading(path, "an image"), _file(path) as file:
        try:
            image = Image.open(file, formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError("it does not start as any known kind of image does") from None
        except Image.DecompressionBombError:
            raise InputError(
                f"{path} is above the limit of {limits.PIXELS:,} pixels an image. Make it smaller."
            ) from None
        with image:
            limits.require_pixels(image.height, image.width, str(path))
            yield image


def _file(path: Path) -> IO[bytes]:
    """A small file is read at once: each of Pillow's many short reads would hand the GIL to another thread."""
    with path.open("rb", buffering=0) as file:
        start = file.read(_SMALL_BYTES)
        return io.BytesIO(start + file.read()) if len(start) < _SMALL_BYTES else path.open("rb")


def upright_sides(image: Image.Image) -> tuple[int, int]:
    """(height, width) as the image is meant to be seen."""
    return image.size if _sideways(image) else image.size[::-1]


def decoded(image: Image.Image, colour: bool, least: tuple[int, ...] | None = None) -> Image.Image:
    """The image upright, in mode L or RGB, over white where it is transparent.

    A JPEG is decoded straight to grey, and at as small a scale as leaves `least` (height, width).
    """
    mode = "RGB" if colour else "L"
    image.draft(mode, None if least is None else (least[0], least[1]) if _sideways(image) else (least[1], least[0]))
    require_memory(image.width * image.height * (2 if image.mode == "L" else 12), "An image", "Make it smaller.")
    _scale_key_colour(image)
    tags = dict(getattr(image, "tag_v2", {}))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image, tags)
    elif image.mode == "LAB":
        image = image.getchannel("L")
    if image.has_transparency_data:
        image = _flattened(image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _sideways(image: Image.Image) -> bool:
    # Pillow turns a TIFF by itself; and asking a PNG for EXIF that is not in its header would decode it.
    asked = image.format != "TIFF" and ("exif" in image.info or "xmp" in image.info)
    return asked and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS


def _scale_key_colour(image: Image.Image) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its transparent colour at the depth of the file."""
    key = image.info.get("transparency")
    if image.format == "PNG" and key is not None:
        stored = image.tile[0].args  # type: ignore[attr-defined]
        if stored in ("L;2", "L;4") and key < 2 ** int(stored[2]):
            image.info["transparency"] = key * 255 // (2 ** int(stored[2]) - 1)
        elif stored == "RGB;16B":
            image.info["transparency"] = tuple(level >> 8 for level in key)


def _eight_bits(image: Image.Image, tags: dict) -> Image.Image:
    """Deep grey, scaled by its bit depth, where Pillow's own conversion would clip it."""
    values = np.asarray(image)
    bits, signed = tags.get(_BITS, (16 if image.mode != "F" else 32,))[0], tags.get(_SAMPLE_FORMAT, (1,))[0] == 2
    if bits <= 16:
        black, white = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    else:  # nobody fills 32 bits, so the range is the smallest usual one that holds the values
        values = values.view(np.uint32) if image.mode == "I" and not signed else values
        if not np.isfinite(values).all():
            raise ValueError("it has pixels that are NaN or infinite")
        whites = (1.5, 255, 65535, 2**31 - 1, 2**32 - 1)[image.mode == "I" :]
        black, white = 0, int(next((white for white in whites if values.max() <= white), values.max()))
    levels = np.rint((values.astype(np.float32) - black) * np.float32(255 / (white - black))).clip(0, 255)
    if tags.get(_PHOTOMETRIC) == 0:
        levels = 255 - levels
    if "transparency" in image.info:
        levels[values == image.info["transparency"]] = 255
    return Image.fromarray(levels.astype(np.uint8))


def _flattened(image: Image.Image) -> Image.Image:
    """Over white; but a white drawing, which would vanish there, over black."""
    over_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if over_white.convert("L").getextrema() != (255, 255) or image.getchannel("A").getbbox() is None:
        return over_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)

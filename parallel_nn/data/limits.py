"""The largest input that is taken. Each limit is checked before anything of that size is allocated."""

from parallel_nn.errors import InputError

PIXELS = 150_000_000
"""In one image, as stored or as resized."""
COLUMNS = 100_000
"""In a table, before and after its text is encoded."""
CLASSES = 10_000
CATEGORIES = 1_000
"""Different values in a text column."""
DEFLATE_RATIO = 1_100
"""Deflate cannot pack more than 1,032 bytes into one, so a file that declares more is damaged."""
TEXT_RATIO = 200
"""Unpacked to packed size, for a text file of more than 32 MiB."""


def require_pixels(height: int, width: int, what: str) -> None:
    if height * width > PIXELS:
        raise InputError(f"{what} is {width}x{height}, above the limit of {PIXELS:,} pixels an image. Make it smaller.")


def require_columns(count: int, what: str) -> None:
    if count > COLUMNS:
        raise InputError(f"{what} has {count:,} columns, above the limit of {COLUMNS:,}. Save it as .npy or .h5.")


def require_categories(count: int, column: str) -> None:
    if count > CATEGORIES:
        raise InputError(f"Column {column!r} has {count:,} texts, above the limit of {CATEGORIES:,}. Leave it out.")

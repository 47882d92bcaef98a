"""The largest input that is taken. Each limit is checked before anything of that size is allocated."""

import sys
from collections.abc import Iterator

from parallel_nn.data.cores import control_groups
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

_ALWAYS_FITS = 2**26


def require_pixels(height: int, width: int, what: str) -> None:
    if height * width > PIXELS:
        raise InputError(f"{what} is {width}x{height}, above the limit of {PIXELS:,} pixels an image. Make it smaller.")


def require_columns(count: int, what: str) -> None:
    if count > COLUMNS:
        raise InputError(f"{what} has {count:,} columns, above the limit of {COLUMNS:,}. Save it as .npy or .h5.")


def require_categories(count: int, column: str) -> None:
    if count > CATEGORIES:
        raise InputError(f"Column {column!r} has {count:,} texts, above the limit of {CATEGORIES:,}. Leave it out.")


def require_memory(size: int, what: str, way_out: str) -> None:
    """Refuse to allocate `size` bytes that this process cannot have."""
    if size > _ALWAYS_FITS and size > (free := free_bytes()):
        raise InputError(f"{what} needs {size / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is free. {way_out}")


def free_bytes() -> int:
    """The memory that this process can still have: within the machine's, its own limits and its control group's."""
    return max(0, min(_allowances()))


def _allowances() -> Iterator[int]:
    import psutil

    yield psutil.virtual_memory().available
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for limit, taken in ((resource.RLIMIT_DATA, used.data), (resource.RLIMIT_AS, used.vms)):
            if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                yield cap - taken
        for folder in control_groups("memory"):
            for file in (folder / "memory.max", folder / "memory.limit_in_bytes"):
                if file.is_file() and (text := file.read_text().strip()).isdigit():
                    yield int(text) - (used.rss - used.shared)

"""Where compiled kernels are kept."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

ANNOUNCE: list[Callable[[], None]] = []
"""Called, and emptied, when the first kernel has to be compiled."""


@cache
def root() -> Path:
    """The first usable one of $PARALLEL_NN_CACHE, the user's cache folder and a temporary folder."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "parallel_nn"
    try:
        folder = Path(os.environ.get("PARALLEL_NN_CACHE") or usual).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        # Cached code gets executed, so it must not lie under a name that another user could have guessed.
        _TEMPORARY.append(tempfile.TemporaryDirectory(prefix="parallel_nn-"))
        return Path(_TEMPORARY[0].name)
    return folder


def is_kept() -> bool:
    """Whether compiled kernels outlive this process."""
    root()
    return not _TEMPORARY


_TEMPORARY: list[tempfile.TemporaryDirectory[str]] = []

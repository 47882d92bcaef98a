"""Where compiled kernels are kept: a folder for each, published whole and sealed with a checksum of its files."""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

ANNOUNCE: list[Callable[[], None]] = []
"""Called, and emptied, when the first kernel has to be compiled."""
SEAL = "checksum"
UNFINISHED = "compiling-"
ABANDONED_SECONDS = 24 * 3600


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


def private_folder() -> Path:
    """A new folder to compile a kernel into."""
    discard_abandoned()
    return Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=root()))


def publish(private: Path, folder: Path) -> None:
    """Seal a freshly compiled kernel, and give it its name in the cache unless a sound one has that by now."""
    try:
        (private / SEAL).write_bytes(_checksum(private))
        if folder.exists() and not is_sound(folder):
            discard(folder)
        private.rename(folder)
    except OSError:
        shutil.rmtree(private, ignore_errors=True)


def is_sound(folder: Path) -> bool:
    """Whether a kernel's files are as they were published. Loading damaged machine code would crash the process."""
    try:
        return (folder / SEAL).read_bytes() == _checksum(folder)
    except OSError:
        return False


def discard(folder: Path) -> None:
    """Take a kernel out of the cache in one step, if it is there."""
    with suppress(OSError), tempfile.TemporaryDirectory(prefix="discarded-", dir=root()) as waste:
        folder.rename(Path(waste, folder.name))


def discard_abandoned() -> None:
    """Discard what processes that were ended while compiling left behind."""
    for folder in root().glob(f"{UNFINISHED}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                discard(folder)


def discard_damaged() -> int:
    """Discard every sealed kernel whose files have changed, and tell how many there were."""
    damaged = [seal.parent for seal in root().glob(f"*/{SEAL}") if not is_sound(seal.parent)]
    for folder in damaged:
        discard(folder)
    return len(damaged)


def _checksum(folder: Path) -> bytes:
    """Of numba's index and code files, which it puts one level down."""
    return repr([(file.name, zlib.crc32(file.read_bytes())) for file in sorted(folder.glob("*/*.nb[ic]"))]).encode()


_TEMPORARY: list[tempfile.TemporaryDirectory[str]] = []

"""Publishing a file whole or not at all, and finding out early whether that will work."""

import glob
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parallel_nn.errors import InputError, JobError


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """A temporary path, which replaces `path` once the block has written it and it is on the disk."""
    path = Path(path).resolve()
    temporary = path.with_name(f".{path.stem}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise JobError(f"{path} could not be written ({cause}). What it held before is unharmed.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_partials(path: Path) -> None:
    """Delete what a killed process left while publishing this path."""
    path = path.resolve()
    for leftover in path.parent.glob(f".{glob.escape(path.stem)}.{'[0-9a-f]' * 8}.partial{glob.escape(path.suffix)}"):
        leftover.unlink(missing_ok=True)


def require_writable(path: Path, *, overwrite: bool, size: int = 1 << 16) -> None:
    """Refuse, before any work, an output that exists already or could not take `size` bytes."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Pass --overwrite to replace it, or choose another name.")
    if not folder.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another place for {path.name}.")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"0")
    except OSError as error:
        raise InputError(f"Nothing can be written in {folder} ({error.strerror}). Choose another folder.") from None
    if (free := shutil.disk_usage(folder).free) < size:
        raise InputError(f"{path} needs {size / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free. Make room.")


def require_distinct(output: Path, *inputs: str | Path | None) -> None:
    """Refuse an output that is also an input, even where replacing files is allowed."""
    if output.exists() and any(name and Path(name).exists() and output.samefile(name) for name in inputs):
        raise InputError(f"{output} is also an input of this command. Choose another name for the output.")

"""Owning an output, publishing it whole or not at all, and finding out early whether that will work."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parallel_nn.errors import InputError, JobError, setting
from parallel_nn.storage.claims import Claim, claiming, held


@contextmanager
def owning(
    path: Path,
    *,
    overwrite: bool,
    inputs: Iterable[str | Path | None] = (),
    tell: Callable[[str], None] | None = None,
    patience: float = 0.0,
) -> Iterator[Claim]:
    """Check an output, and keep every other job from it until the block ends. `tell` hears of any long wait."""
    require_distinct(path, *inputs)
    require_writable(path, overwrite=overwrite)
    with claiming(path, tell, patience) as claim:
        _require_replaceable(path, overwrite)  # the last owner may have written it meanwhile
        yield claim


@contextmanager
def making_folder(folder: Path) -> Iterator[None]:
    """Make a folder of outputs if it is not there, and take it away again if nothing comes into it."""
    is_new = not folder.exists()
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be made ({error.strerror}). Choose another.") from None
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def publishing(path: Path, claim: Claim | None = None) -> Iterator[Path]:
    """A temporary path, which replaces `path` once the block has written it and it is on the disk.

    The new file gets the group and the mode of the one that it replaces, or else of the one that `claim` is for.
    `claim` is needed only where another process made it, or made it for another file in the folder.
    """
    path = Path(path).resolve()
    claim = claim or held(path)
    folder, earlier = (claim.workspace, claim.path) if claim else (path.parent, path)
    temporary = folder / f".{path.stem}.{secrets.token_hex(4)}.partial{path.suffix}"
    try:
        if earlier.exists():
            temporary.touch(0o600)  # nobody reads along until it is known who may
        yield temporary
        with temporary.open("rb+") as written:
            copy_access(earlier, temporary)
            os.fsync(written.fileno())
        temporary.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        if claim and not folder.exists():
            cause = "this job's claim on it is gone, so another job may own it now"
        raise JobError(f"{path} could not be written ({cause}). What it held before is unharmed.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def copy_access(earlier: Path, new: Path) -> None:
    """Give a file the group and the mode of the one that it is to replace."""
    with suppress(OSError):  # there is no earlier file, or this file system has no modes
        status = earlier.stat()
        mode = stat.S_IMODE(status.st_mode)
        if new.stat().st_gid != status.st_gid:
            try:
                os.chown(new, -1, status.st_gid)
            except PermissionError:
                mode &= ~stat.S_IRWXG  # another group must not inherit that one's rights
        new.chmod(mode)


def sync_folder(folder: Path) -> None:
    """A rename outlasts a crash only once its folder is on the disk. Windows and some file systems refuse this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_writable(path: Path, *, overwrite: bool, size: int = 1 << 16) -> None:
    """Refuse, before any work, an output that exists already or could not take `size` bytes."""
    folder = path.resolve().parent
    _require_replaceable(path, overwrite)
    if not folder.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another place for {path.name}.")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"0")
    except OSError as error:
        raise InputError(f"Nothing can be written in {folder} ({error.strerror}). Choose another folder.") from None
    if (free := shutil.disk_usage(folder).free) < size:
        raise InputError(f"{path} needs {size / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free. Make room.")


def _require_replaceable(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Pass {setting('overwrite')} to replace it, or choose another name.")


def require_distinct(output: Path, *inputs: str | Path | None) -> None:
    """Refuse an output that is also an input, even where replacing files is allowed."""
    require_all_distinct([output], inputs)


def require_all_distinct(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    """As `require_distinct`, for many outputs. Files are told apart as the disk does it, whatever their names."""
    existing = {identity: output for output in outputs if (identity := _identity(output))}
    for name in inputs if existing else ():
        if name and (output := existing.get(_identity(Path(name).expanduser()))):
            raise InputError(f"{output} is also an input of this command. Choose another name for the output.")


def _identity(path: Path) -> tuple[int, ...]:
    """Empty for a file that is not there."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino

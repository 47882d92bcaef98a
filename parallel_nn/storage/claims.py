"""One owner for an output, on any shared file system and without file locks.

The owner of `run.h5` is whoever has a folder inside `.run.h5.claim/`:

    .run.h5.claim/<token>/owner      host and process; its time of change is the owner's heartbeat
    .run.h5.claim/<token>/...        what the owner is writing, until it is renamed to run.h5

A job makes all of this under another name and renames it into place. Renaming onto a folder that holds anything fails,
so exactly one of several jobs succeeds. To take over, a job deletes the dead owner's folder by its token, which cannot
hit a newer owner's. An owner that was wrongly taken for dead has lost the folder that it writes in, and so cannot
replace its successor's file.
"""

import errno
import json
import os
import platform
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from parallel_nn.errors import InputError

HEARTBEAT_SECONDS = 1.0
SILENCE_SECONDS = 30.0
"""An owner on another host is dead once its heartbeat has stopped for this long."""
LEAST_WATCHED_BEATS = 3
"""However old a heartbeat looks, it is watched for this long, since the hosts' clocks may disagree."""
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Claim:
    """The right to write one file. It may be handed to another process, such as the master of ranks."""

    path: Path
    workspace: Path
    """A folder on the same disk, which exists for as long as the claim holds."""


@dataclass(frozen=True)
class Owner:
    host: str
    process_table: str
    """Tells apart containers, and boots, that share a host name but not their process numbers."""
    pid: int
    started: float
    """Seconds from the boot to the process's start, which tells it from a later one with its number."""

    @classmethod
    def this_process(cls) -> "Owner":
        table = ""
        with suppress(OSError):  # only Linux has these
            table = Path("/proc/sys/kernel/random/boot_id").read_text() + str(Path("/proc/self/ns/pid").readlink())
        return cls(platform.node(), table, os.getpid(), _start_of(psutil.Process()))

    def is_beside(self, other: "Owner") -> bool:
        return (self.host, self.process_table) == (other.host, other.process_table)

    def is_running(self) -> bool:
        """Only for an owner on this host."""
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(_start_of(process) - self.started) < 2
        except psutil.Error as error:
            return isinstance(error, psutil.AccessDenied)


_held: dict[Path, Claim] = {}


def held(path: Path) -> Claim | None:
    """This process's claim on a resolved path."""
    return _held.get(path)


@contextmanager
def borrowing(claim: Claim) -> Iterator[None]:
    """Within the block, this process writes under a claim that another may have made."""
    is_own = claim.path in _held
    _held[claim.path] = claim
    try:
        yield
    finally:
        if not is_own:
            del _held[claim.path]


@contextmanager
def claiming(path: Path, tell: Callable[[str], None] | None = None, patience: float = 0.0) -> Iterator[Claim]:
    """Own `path` until the block ends. A living owner is given `patience` seconds to finish, and is then an error."""
    resolved, token = path.resolve(), secrets.token_hex(8)
    seat = resolved.with_name(f".{resolved.name}.claim")
    claim, released = Claim(resolved, seat / token), threading.Event()
    try:
        try:
            _take(seat, token, path, tell, time.monotonic() + patience)
        except OSError as error:
            raise InputError(f"{path} cannot be claimed for writing ({error}). Choose another name.") from None
        _held[resolved] = claim
        threading.Thread(target=_beat, args=(claim.workspace / "owner", released), daemon=True).start()
        yield claim
    finally:
        released.set()
        if held(resolved) is claim:
            del _held[resolved]
        shutil.rmtree(claim.workspace, ignore_errors=True)
        with suppress(OSError):
            seat.rmdir()


def _take(seat: Path, token: str, path: Path, tell: Callable[[str], None] | None, deadline: float) -> None:
    me = Owner.this_process()
    while True:
        for workspace in _entries(seat):
            if (owner := _living_owner(workspace, me, path, tell)) is None:
                with suppress(FileNotFoundError):
                    shutil.rmtree(workspace)
            elif time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            else:
                raise InputError(
                    f"{path} is being written by another job (process {owner.pid} on {owner.host}). "
                    "Give each job an output of its own, or wait for that one to end."
                )
        if _move_in(seat, token, me):
            return


def _entries(seat: Path) -> list[Path]:
    try:
        return list(seat.iterdir())
    except FileNotFoundError:
        return []


def _move_in(seat: Path, token: str, me: Owner) -> bool:
    """Whether the seat was free."""
    draft = seat.with_name(f".{token}.claim")
    try:
        (draft / token).mkdir(parents=True)
        for folder in (draft, draft / token):  # whoever may write the output may clear a dead claim on it
            with suppress(OSError):
                folder.chmod(seat.parent.stat().st_mode | 0o700)
        (draft / token / "owner").write_text(json.dumps(asdict(me)))
        with suppress(OSError):
            seat.rmdir()  # Windows renames onto no folder, not even an empty one
        try:
            draft.rename(seat)
        except OSError as error:
            if isinstance(error, FileExistsError) or error.errno == errno.ENOTEMPTY:
                return False
            raise
        return True
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _living_owner(workspace: Path, me: Owner, path: Path, tell: Callable[[str], None] | None) -> Owner | None:
    """None if the owner is dead or has left. For one on another host, this waits until that is certain."""
    record = workspace / "owner"
    try:
        owner = Owner(**json.loads(record.read_text()))
    except (FileNotFoundError, ValueError, TypeError):  # half deleted, or cut short by a crash of its host
        return None
    if owner.is_beside(me):
        return owner if owner.is_running() else None
    with suppress(FileNotFoundError):
        beat, began = _last_beat(record), time.monotonic()
        least = LEAST_WATCHED_BEATS * HEARTBEAT_SECONDS
        wait = min(SILENCE_SECONDS, max(least, SILENCE_SECONDS - (time.time() - beat)))
        while (watched := time.monotonic() - began) < wait:
            time.sleep(POLL_SECONDS)
            if _last_beat(record) != beat:
                return owner
            if tell and watched > least:
                tell(f"A job on {owner.host} was writing {path} and is silent. Waiting {wait - watched:.0f} s for it.")
                tell = None
    return None


def _last_beat(record: Path) -> float:
    with record.open("rb") as file:  # NFS answers a plain stat from its cache, and asks the server on an open
        return os.fstat(file.fileno()).st_mtime


def _beat(record: Path, released: threading.Event) -> None:
    while not released.wait(HEARTBEAT_SECONDS):
        with suppress(OSError):
            os.utime(record)


def _start_of(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()

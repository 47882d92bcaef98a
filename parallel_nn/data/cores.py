"""How many cores this process can keep busy."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The physical cores within the affinity mask, and no more than a control group's CPU quota pays for."""
    return _usable(root, frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)


@cache
def _usable(root: Path, mask: frozenset[int] | None) -> int:
    """Kept, since reading the files takes as long as a small prediction."""
    return max(1, min([_physical_cores(root, mask), *_quotas(root)]))


def _physical_cores(root: Path, mask: frozenset[int] | None) -> int:
    if mask is None:
        import psutil

        return psutil.cpu_count(logical=False) or os.cpu_count() or 1
    folder = root / "sys/devices/system/cpu"
    return len({_text(folder / f"cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in mask})


def _quotas(root: Path) -> Iterator[int]:
    for folder in control_groups("cpu", root):
        # Version 2 of control groups keeps both numbers in one file, version 1 in two.
        words = _text(folder / "cpu.max").split() or [_text(folder / f"cpu.cfs_{n}_us") for n in ("quota", "period")]
        if len(words) == 2 and all(word.isdigit() for word in words):
            yield int(words[0]) // int(words[1])


def control_groups(controller: str, root: Path = Path("/")) -> Iterator[Path]:
    """The folders of this process's control group and of all above it, any of which may set a limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inner = Path(group.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / part for part in (inner, *inner.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""

"""How many cores this process can keep busy."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from parallel_nn.resources.control_groups import control_groups, system_file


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
    return len({system_file(folder / f"cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in mask})


def _quotas(root: Path) -> Iterator[int]:
    for folder in control_groups("cpu", root):
        # Version 2 of control groups keeps both numbers in one file, version 1 in two.
        words = system_file(folder / "cpu.max").split()
        words = words or [system_file(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        if len(words) == 2 and all(word.isdigit() for word in words):
            yield int(words[0]) // int(words[1])


def is_crowded() -> bool:
    """Whether more threads want to run on this host than it has CPUs, at each of a few looks. Only Linux tells."""
    loads = Path("/proc/loadavg")
    if not loads.exists():
        return False
    return all(int(loads.read_text().split()[3].split("/")[0]) > (os.cpu_count() or 1) + 1 for _ in range(3))

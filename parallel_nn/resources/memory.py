"""The one check that an allocation will fit, made before it, since Linux kills a process that takes too much."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from parallel_nn.errors import InputError
from parallel_nn.resources.control_groups import control_groups, system_file

GB = 1e9
ALWAYS_FITS = 2**26
"""Bytes that are not worth the time of a check."""
_HELD_FOR_GOOD = ("anon", "shmem"), ("total_rss", "total_shmem")
"""The lines of memory.stat, in versions 2 and 1, that the kernel cannot take back as it can cached files."""


class Allowance(NamedTuple):
    """One limit on memory, in bytes."""

    limit: int
    used: int
    is_shared: bool
    """Whether all ranks of a host draw on it together."""


def require_memory(size: float, what: str, way_out: str, *, ranks: int = 1) -> None:
    """Refuse to allocate `size` bytes on each of `ranks` ranks of this host, if they cannot have that."""
    if size * ranks > ALWAYS_FITS and size > (free := free_bytes(ranks)):
        each = f" on each of {ranks} ranks" if ranks > 1 else ""
        raise InputError(
            f"{what} needs {size / GB:,.2f} GB of memory{each}, and {free / GB:,.2f} GB is free. {way_out}"
        )


def free_bytes(ranks: int = 1, root: Path = Path("/")) -> int:
    """The memory that this process can still have, if `ranks` ranks of its host each take as much."""
    return max(0, min((limit - used) // (ranks if is_shared else 1) for limit, used, is_shared in _allowances(root)))


@cache
def total_bytes(root: Path = Path("/")) -> int:
    """The memory that this process could have if it were alone. Unlike `free_bytes`, it is the same in every run."""
    return min(allowance.limit for allowance in _allowances(root))


def _allowances(root: Path) -> Iterator[Allowance]:
    """The machine's, this process's own limits, and its control groups'."""
    import psutil

    machine = psutil.virtual_memory()
    yield Allowance(machine.total, machine.total - machine.available, is_shared=True)
    if sys.platform != "linux":
        return
    import resource

    own = psutil.Process().memory_info()
    for kind, used in ((resource.RLIMIT_DATA, own.data), (resource.RLIMIT_AS, own.vms)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield Allowance(limit, used, is_shared=False)
    for folder in control_groups("memory", root):
        text = system_file(folder / "memory.max") or system_file(folder / "memory.limit_in_bytes")
        if text.isdigit():
            yield Allowance(int(text), _held_by_group(folder) or own.rss - own.shared, is_shared=True)


def _held_by_group(folder: Path) -> int:
    """What all processes of a control group hold, the job's other ranks among them; 0 if it does not say."""
    counts = dict(line.split() for line in system_file(folder / "memory.stat").splitlines())
    return max(sum(int(counts.get(name, 0)) for name in names) for names in _HELD_FOR_GOOD)

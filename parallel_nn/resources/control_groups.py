"""Linux control groups, with which containers and batch systems limit a job's cores and memory."""

from collections.abc import Iterator
from pathlib import Path


def control_groups(controller: str, root: Path = Path("/")) -> Iterator[Path]:
    """The folders of this process's control group and of all above it, any of which may set a limit."""
    for line in system_file(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inner = Path(group.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / part for part in (inner, *inner.parents))


def system_file(path: Path) -> str:
    """The text of a file under /proc or /sys, or "" on a system that lacks it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""

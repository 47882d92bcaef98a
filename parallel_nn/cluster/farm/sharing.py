"""Giving every rank the same large value, such as the data of all tasks: sent once to each host and held once."""

import copyreg
import io
import pickle
import platform
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.team import Team
from parallel_nn.errors import JobError
from parallel_nn.models.patterns import Array, Mapped, Patterns

COPIED_BYTES = 1 << 20
"""Up to this size every rank gets a copy of its own."""
ALIGNMENT = 64


class Packed(NamedTuple):
    """A pickle, and the bytes of the arrays in it."""

    body: bytes
    buffers: list[Array]

    def value(self) -> Any:
        return pickle.loads(self.body, buffers=self.buffers)


def packed(team: Team, value: object) -> Packed:
    """On the master. Patterns that are mapped from a file travel as its name, if every rank sees that file."""
    is_seen = cache(partial(team.everyone, _all_see))

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, Patterns) and part.file and not is_seen(part.file):
                return vars(copyreg)["__newobj__"], (Patterns,), {**vars(part), "file": None}
            return NotImplemented

    body, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    Pickler(body, 5, buffer_callback=buffers.append).dump(value)
    return Packed(body.getvalue(), [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])


def _all_see(team: Team, file: Mapped) -> bool:
    return all(team.gather(file.visible()))


def shared(team: Team, value: Packed | None) -> Packed:
    """On every rank: the master's value.

    The first rank of each host receives it. The others map it from a temporary file, which has a name only until all
    have it open.
    """
    is_small = value is not None and sum(map(len, value.buffers)) <= COPIED_BYTES
    if small := team.broadcast(value if is_small else None):
        return small
    nodes = team.find_nodes()
    first, *others = (rank for rank, node in enumerate(nodes) if node == nodes[team.rank])
    with ExitStack() as stack:
        if team.rank == first:
            value = _passed_on(team, sorted(set(nodes)), value)
            place = _written(value, stack) if others else None
            for rank in others:
                team.link.send_object(rank, place)
        else:
            body, path, spans = team.link.receive_object(first)
            mapped = np.asarray(np.memmap(path, np.uint8, "c"))
            value = Packed(body, [mapped[span] for span in spans])
        team.gather(None)
        team.broadcast()
    return value


def _passed_on(team: Team, firsts: list[int], value: Packed | None) -> Packed:
    """Down a tree of the hosts' first ranks."""
    place = firsts.index(team.rank)
    received: Packed = value or team.link.receive_object(firsts[topology.parent(place, "tree")])
    for child in reversed(topology.children(place, len(firsts), "tree")):
        team.link.send_object(firsts[child], received)
    return received


def _written(value: Packed, stack: ExitStack) -> tuple[bytes, Path, list[slice]]:
    """The pickle, a file of the arrays that lasts as long as the stack, and where each lies in it."""
    try:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="parallel_nn-", ignore_cleanup_errors=True))
        path, spans = Path(folder, "arrays"), []
        with path.open("wb") as file:
            for buffer in value.buffers:
                spans.append(slice(file.tell(), file.tell() + len(buffer)))
                file.writelines([buffer.data, bytes(-len(buffer) % ALIGNMENT)])
    except OSError as error:
        raise JobError(
            f"The ranks of {platform.node()} cannot share the data through a temporary file ({error.strerror}). "
            "Set TMPDIR to a folder with room for it."
        ) from None
    return value.body, path, spans

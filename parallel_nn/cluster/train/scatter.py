"""Getting each slave its share of the patterns, and no more."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.models.patterns import Array, Mapped, Patterns
from parallel_nn.resources.memory import free_bytes

PIECE_BYTES = 1 << 23
WINDOW_BYTES = 1 << 25
"""How much of a file is mapped at a time."""


class _Header(NamedTuple):
    """All of a share but its inputs, which follow in pieces."""

    shape: tuple[int, ...]
    dtype: np.dtype
    patterns: int
    patterns_a_piece: int
    y: Array | None
    starts: Array | None
    per_step: bool


def send_share(team: Team, rank: int, share: Patterns) -> None:
    """Have a slave read the selected patterns from their file if it sees that, and otherwise send them in pieces."""
    link = team.link
    link.send_object(rank, share.file if share.starts is None else None)
    if link.receive_object(rank):
        link.send_object(rank, share)
        return
    starts = None if share.starts is None else np.concatenate([[0], np.cumsum(share.lengths)])
    shape = (len(share) if starts is None else int(starts[-1]), *share.x.shape[1:])
    count = max(1, PIECE_BYTES * len(share) // max(1, share.nbytes))
    y = None if share.y is None else share.targets
    link.send_object(rank, _Header(shape, share.x.dtype, len(share), count, y, starts, share.per_step))
    for first in range(0, len(share), count):
        link.send(rank, replace(share, y=None).select(slice(first, first + count)).gather().x)


def receive_share(team: Team) -> Patterns:
    link = team.link
    file = link.receive_object(0)
    visible = file is not None and file.visible()
    link.send_object(0, visible)
    if visible:
        share = link.receive_object(0)
        neighbours = min(team.size, os.cpu_count() or 1)
        if 2 * share.nbytes > free_bytes(neighbours):
            return share  # it stays mapped, since copies on all of this host's ranks would take over half the memory
        return Patterns(_read(file, share.places), None if share.y is None else share.targets, None, share.per_step)
    header: _Header = link.receive_object(0)
    x, starts = np.empty(header.shape, header.dtype), header.starts
    for first in range(0, header.patterns, header.patterns_a_piece):
        end = min(first + header.patterns_a_piece, header.patterns)
        link.receive(0, x[first:end] if starts is None else x[starts[first] : starts[end]])
    return Patterns(x, header.y, starts, header.per_step)


def _read(file: Mapped, places: Array) -> Array:
    """Some patterns of a file, in file order and a window at a time, so that few of its pages are ever mapped."""
    x = np.empty((len(places), *file.shape[1:]), file.dtype)
    order = np.argsort(places)
    window = max(1, WINDOW_BYTES // max(1, x[:1].nbytes))
    for part in np.split(order, np.searchsorted(places[order], range(window, file.shape[0], window))):
        x[part] = file.open()[places[part]]
    return x

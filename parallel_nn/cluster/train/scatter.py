"""Getting each slave its share of the patterns, and no more."""

import os
from dataclasses import replace

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.models.patterns import Array, Mapped, Patterns
from parallel_nn.resources.memory import free_bytes

PIECE_BYTES = 1 << 23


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
    link.send_object(rank, (shape, share.x.dtype, count, len(share), y, starts, share.per_step))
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
            return share
        return Patterns(_read(file, share.places), None if share.y is None else share.targets, None, share.per_step)
    shape, dtype, count, patterns, y, starts, per_step = link.receive_object(0)
    x = np.empty(shape, dtype)
    for first in range(0, patterns, count):
        end = min(first + count, patterns)
        link.receive(0, x[first:end] if starts is None else x[starts[first] : starts[end]])
    return Patterns(x, y, starts, per_step)


def _read(file: Mapped, places: Array) -> Array:
    """Some patterns of a file, in file order and a window at a time, so that few of its pages are ever mapped."""
    x = np.empty((len(places), *file.shape[1:]), file.dtype)
    order = np.argsort(places)
    window = max(1, 4 * PIECE_BYTES // max(1, x[:1].nbytes))
    for part in np.split(order, np.searchsorted(places[order], range(window, file.shape[0], window))):
        x[part] = file.open()[places[part]]
    return x

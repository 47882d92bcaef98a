"""Getting each slave its share of the patterns, and no more."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train.lanes import LaneAssignment
from parallel_nn.models.patterns import Array, Mapped, Patterns
from parallel_nn.resources.memory import free_bytes

PIECE_BYTES = 1 << 23
RELAYED_BYTES = 1 << 24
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


def relayed_ranks(patterns: Patterns, lanes: Sequence[range]) -> int:
    """The largest subtree of ranks whose shares one slave may hold while it passes them on."""
    share_bytes = patterns.nbytes * max(map(len, lanes)) // lanes[-1].stop
    return 1 << max(1, RELAYED_BYTES // max(1, share_bytes)).bit_length() - 1


def scatter_shares(
    team: Team, patterns: Patterns | None, assignment: LaneAssignment, lanes: Sequence[range], relayed: int
) -> Patterns:
    """This rank's share, where rank r is to have `lanes[r]` and only the master gives the `patterns`.

    Shares travel down a binomial tree, in which the master itself serves the root of each subtree of `relayed` ranks.
    """

    def subtree(root: int) -> range:
        return topology.descendants(root, len(lanes), "tree")[:relayed]

    own = subtree(team.rank)
    children = topology.children(team.rank, own.stop, "tree")
    if patterns is None:
        patterns = receive_share(team, topology.parent(team.rank, "tree") if team.rank % relayed else 0)
        edges = np.cumsum([0, *(len(assignment.numbers(lanes[rank])) for rank in own)])

        def places(rank: int) -> Array:
            return np.arange(edges[rank - own.start], edges[rank - own.start + 1])
    else:
        children += range(relayed, len(lanes), relayed)

        def places(rank: int) -> Array:
            return assignment.numbers(lanes[rank])

    for child in reversed(children):
        send_share(team, child, patterns.select(np.concatenate([places(rank) for rank in subtree(child)])))
    share = patterns.select(places(team.rank))
    return share.gather() if children and not team.is_master and not share.file else share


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


def receive_share(team: Team, sender: int = 0) -> Patterns:
    link = team.link
    file = link.receive_object(sender)
    visible = file is not None and file.visible()
    link.send_object(sender, visible)
    if visible:
        share = link.receive_object(sender)
        neighbours = min(team.size, os.cpu_count() or 1)
        if 2 * share.nbytes > free_bytes(neighbours):
            return share  # it stays mapped, since copies on all of this host's ranks would take over half the memory
        return Patterns(_read(file, share.places), None if share.y is None else share.targets, None, share.per_step)
    header: _Header = link.receive_object(sender)
    x, starts = np.empty(header.shape, header.dtype), header.starts
    for first in range(0, header.patterns, header.patterns_a_piece):
        end = min(first + header.patterns_a_piece, header.patterns)
        link.receive(sender, x[first:end] if starts is None else x[starts[first] : starts[end]])
    return Patterns(x, header.y, starts, header.per_step)


def _read(file: Mapped, places: Array) -> Array:
    """Some patterns of a file, in file order and a window at a time, so that few of its pages are ever mapped."""
    x = np.empty((len(places), *file.shape[1:]), file.dtype)
    order = np.argsort(places)
    window = max(1, WINDOW_BYTES // max(1, x[:1].nbytes))
    for part in np.split(order, np.searchsorted(places[order], range(window, file.shape[0], window))):
        x[part] = file.open()[places[part]]
    return x

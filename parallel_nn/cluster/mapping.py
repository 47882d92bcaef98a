"""Applying a function to fixed chunks of patterns, with the chunks shared out among the ranks."""

from collections.abc import Callable

import numpy as np

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train.scatter import receive_share, send_share
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Spread
from parallel_nn.models.patterns import Array, Arrays, Patterns, joined
from parallel_nn.resources.threads import allowing, each

ChunkFunction = Callable[[Patterns, int], Arrays]
PLACED_BYTES = 2**16


class Spreader(Spread):
    """The chunks are the same on any number of ranks, so the results are too."""

    def __init__(self, team: Team) -> None:
        self._team = team

    def __call__(self, function: ChunkFunction, patterns: Patterns, chunk: int) -> Arrays:
        if self._team.size == 1 or len(patterns) <= chunk:
            return apply_by_chunk(function, patterns, chunk)
        results = self._team.everyone(_apply_to_share, function, len(patterns), chunk, patterns=patterns)
        for result in results:
            if isinstance(result, ForeseenError):
                raise result
        return joined([result for result in results if isinstance(result, dict)])


def apply_by_chunk(function: ChunkFunction, patterns: Patterns, chunk: int, first: int = 0, threads: int = 1) -> Arrays:
    """The joined arrays of `function(chunk of patterns, its first pattern's number)`, numbering from `first`."""
    if len(patterns) <= chunk:
        return function(patterns, first)
    wholes: Arrays = {}

    def placed(name: str, values: Array, start: int) -> Array:
        """A large result goes straight to its place in the whole, so that it is never held twice."""
        if name not in wholes and values.nbytes >= PLACED_BYTES and len(values) == chunk:
            wholes.setdefault(name, np.empty((len(patterns), *values.shape[1:]), values.dtype))
        place = wholes[name][start : start + chunk] if name in wholes else None
        if place is None or (place.shape, place.dtype) != (values.shape, values.dtype):
            return values
        place[:] = values  # NumPy skips this if they are there already
        return place

    def apply(start: int) -> Arrays:
        found = function(patterns.select(slice(start, start + chunk)), first + start)
        return {name: placed(name, values, start) for name, values in found.items()}

    starts = range(0, len(patterns), chunk)
    with allowing(threads):
        results = each(apply, starts)

    def whole(name: str) -> Array:
        parts = [placed(name, result[name], start) for result, start in zip(results, starts, strict=True)]
        fits = name in wholes and all(part.base is wholes[name] for part in parts)
        return wholes[name] if fits else np.concatenate(parts)

    return {name: whole(name) for name in results[0]}


def _apply_to_share(
    team: Team, function: ChunkFunction, count: int, chunk: int, patterns: Patterns | None = None
) -> list[Arrays | ForeseenError | None]:
    """On every rank: apply the function to a run of whole chunks. The master gets each rank's arrays, or its error."""
    chunks = -(-count // chunk)
    spans = [slice(run.start * chunk, run.stop * chunk) for run in topology.split(chunks, min(chunks, team.size))]
    if team.rank >= len(spans):
        return team.gather(None)
    if patterns is None:
        share = receive_share(team)
    else:
        for rank, span in enumerate(spans[1:], 1):
            send_share(team, rank, patterns.select(span))
        share = patterns.select(spans[0])
    try:
        return team.gather(apply_by_chunk(function, share, chunk, spans[team.rank].start))
    except ForeseenError as error:
        return team.gather(error)

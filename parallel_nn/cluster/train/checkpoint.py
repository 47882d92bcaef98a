"""Cutting a model's state into the parts that ranks hold, and putting it together again."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.models.model import Stateful
from parallel_nn.models.patterns import Array, Arrays

SLAB_VALUES = 1 << 22
"""The most values in one message of a checkpoint."""

Region = tuple[slice, ...]
"""A box within an array; () is all of it."""
Outline = dict[str, tuple[int, ...]]
"""The shapes of the arrays that one rank holds."""


class Store(Protocol):
    """Takes a state array by array, so that the master need never hold all of a partitioned model."""

    def put(self, name: str, values: Array) -> None: ...

    def create(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """An array to be filled by assigning to its regions."""


def scatter_state(team: Team, model: Stateful, grid: Grid, whole: Arrays | None) -> Arrays:
    """This rank's regions of the master's `whole` state."""
    if whole is None:
        return team.link.receive_object(0)

    def cut(column: int) -> Arrays:
        regions = {name: model.region(name, grid.parts[column]) for name in whole}
        return {name: whole[name][at] if at else whole[name] for name, at in regions.items() if at is not None}

    for rank in range(1, grid.size):
        share = cut(rank % grid.columns)
        team.link.send_object(rank, {name: np.require(values, requirements="C") for name, values in share.items()})
    return cut(0)


def send_state(team: Team, model: Stateful) -> None:
    """On a slave in row 0: answer `collect_state`."""
    state = model.state()
    team.link.send_object(0, _outline(state))
    for values in state.values():
        for slab in _slabs(values.shape):
            team.link.send_object(0, np.require(values[slab], requirements="C"))


def collect_state(team: Team, model: Stateful, grid: Grid, store: Store | None) -> None:
    """Put the whole state into the store. The slaves' messages are all taken even if the store fails, or is None."""
    own = model.state()
    outlines = [_outline(own), *(team.link.receive_object(rank) for rank in range(1, grid.columns))]
    received = (
        _Piece(column, name, slab, team.link.receive_object(column))  # in row 0, a column's number is its rank
        for column in range(1, grid.columns)
        for name, shape in outlines[column].items()
        for slab in _slabs(shape)
    )
    try:
        if store:
            _assemble(chain((_Piece(0, name, (), own[name]) for name in own), received), model, grid, outlines, store)
    finally:
        for _ in received:
            pass


class _Piece(NamedTuple):
    """Some rows of one column's region of an array."""

    column: int
    name: str
    slab: Region
    values: Array


def _assemble(pieces: Iterable[_Piece], model: Stateful, grid: Grid, outlines: list[Outline], store: Store) -> None:
    """An array that the master holds whole is put at once. The others are filled in, piece by piece."""
    targets: dict[str, Any] = {}
    for column, name, slab, values in pieces:
        region = model.region(name, grid.parts[column])
        if column == 0 and (not region or grid.columns == 1):
            store.put(name, values)
        elif region or name not in outlines[0]:  # and not a slave's copy of an array that is whole
            if name not in targets:
                targets[name] = store.create(name, _whole_shape(name, model, grid, outlines), values.dtype)
            targets[name][_within(region or (), slab)] = values


def _slabs(shape: tuple[int, ...]) -> list[Region]:
    if not shape or not shape[0]:
        return [()]
    rows = max(1, SLAB_VALUES // max(1, math.prod(shape[1:])))
    return [(slice(start, min(start + rows, shape[0])),) for start in range(0, shape[0], rows)]


def _within(region: Region, slab: Region) -> Region:
    """Where a slab of a region lies in the whole array."""
    if not region or not slab:
        return region or slab
    first = region[0].start or 0
    return slice(first + slab[0].start, first + slab[0].stop), *region[1:]


def _outline(state: Arrays) -> Outline:
    return {name: np.shape(values) for name, values in state.items()}


def _whole_shape(name: str, model: Stateful, grid: Grid, outlines: list[Outline]) -> tuple[int, ...]:
    """An array ends where the region of its last holder does."""
    last = max(column for column, outline in enumerate(outlines) if name in outline)
    starts = [span.start or 0 for span in model.region(name, grid.parts[last]) or ()]
    return tuple(size + (starts[axis] if axis < len(starts) else 0) for axis, size in enumerate(outlines[last][name]))

"""Cutting a model's state into the parts that ranks hold, and putting it together again."""

import math
from itertools import chain
from typing import Any, Protocol

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays

SLAB_VALUES = 1 << 22


class Store(Protocol):
    """Takes a state array by array, so that the master need never hold all of a partitioned model."""

    def put(self, name: str, values: Array) -> None: ...

    def create(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """An array to be filled by assigning to its regions."""


def scatter_state(team: Team, model: Model, grid: Grid, whole: Arrays | None) -> Arrays:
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


def send_state(team: Team, model: Model) -> None:
    """On a slave in row 0: answer `collect_state`."""
    state = model.state()
    team.link.send_object(0, _outline(state))
    for values in state.values():
        for slab in _slabs(values.shape):
            team.link.send_object(0, np.require(values[slab], requirements="C"))


def collect_state(team: Team, model: Model, grid: Grid, store: Store | None) -> None:
    """Put the whole state into the store. The slaves' messages are all taken even if the store fails, or is None."""
    own = model.state()
    outlines = [_outline(own), *(team.link.receive_object(rank) for rank in range(1, grid.columns))]
    received = (
        (rank, name, slab, team.link.receive_object(rank))
        for rank in range(1, grid.columns)
        for name, shape in outlines[rank].items()
        for slab in _slabs(shape)
    )
    targets: dict[str, Any] = {}
    try:
        for rank, name, slab, values in chain(((0, name, (), own[name]) for name in own), received) if store else ():
            assert store
            region = model.region(name, grid.parts[rank])
            if not rank and (not region or grid.columns == 1):
                store.put(name, values)
            elif region or name not in own:
                if name not in targets:
                    targets[name] = store.create(name, _whole_shape(name, model, grid, outlines), values.dtype)
                targets[name][_within(region or (), slab)] = values
    finally:
        for _ in received:
            pass


def _slabs(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    if not shape or not shape[0]:
        return [()]
    rows = max(1, SLAB_VALUES // max(1, math.prod(shape[1:])))
    return [(slice(start, min(start + rows, shape[0])),) for start in range(0, shape[0], rows)]


def _within(region: tuple[slice, ...], slab: tuple[slice, ...]) -> tuple[slice, ...]:
    """Where a slab of a region lies in the whole array."""
    if not region or not slab:
        return region or slab
    first = region[0].start or 0
    return slice(first + slab[0].start, first + slab[0].stop), *region[1:]


def _outline(state: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(values) for name, values in state.items()}


def _whole_shape(name: str, model: Model, grid: Grid, outlines: list[dict[str, tuple[int, ...]]]) -> tuple[int, ...]:
    last = max(column for column, outline in enumerate(outlines) if name in outline)
    starts = [span.start or 0 for span in model.region(name, grid.parts[last]) or ()]
    return tuple(size + (starts[axis] if axis < len(starts) else 0) for axis, size in enumerate(outlines[last][name]))

"""Cutting a model's state into the parts that ranks hold, and putting it together again."""

from typing import Any, Protocol

import numpy as np

from parallel_nn.cluster.routes import Grid
from parallel_nn.cluster.team import Team
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Array, Arrays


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
        team.link.send_object(0, np.require(values, requirements="C"))


def collect_state(team: Team, model: Model, grid: Grid, store: Store | None) -> None:
    """Put the whole state into the store. The slaves' messages are all taken even if the store fails, or is None."""
    own = model.state()
    outlines = [_outline(own), *(team.link.receive_object(rank) for rank in range(1, grid.columns))]
    pieces = (
        (name, model.region(name, grid.parts[rank]), team.link.receive_object(rank) if rank else own[name])
        for rank, outline in enumerate(outlines)
        for name in outline
    )
    targets: dict[str, Any] = {}
    try:
        for name, region, values in pieces if store else ():
            assert store
            if name not in targets and (not region or grid.columns == 1):
                store.put(name, values)
                targets[name] = None
            elif region:
                if name not in targets:
                    targets[name] = store.create(name, _whole_shape(name, model, grid, outlines), values.dtype)
                targets[name][region] = values
    finally:
        for _ in pieces:
            pass


def _outline(state: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(values) for name, values in state.items()}


def _whole_shape(name: str, model: Model, grid: Grid, outlines: list[dict[str, tuple[int, ...]]]) -> tuple[int, ...]:
    last = max(column for column, outline in enumerate(outlines) if name in outline)
    starts = [span.start or 0 for span in model.region(name, grid.parts[last]) or ()]
    return tuple(size + (starts[axis] if axis < len(starts) else 0) for axis, size in enumerate(outlines[last][name]))

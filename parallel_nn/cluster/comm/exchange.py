"""The exchange among the ranks of one row of the grid, which together hold one copy of the model."""

from collections.abc import Sequence

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.models.patterns import Array


class RowExchange:
    """Implements `models.exchange.Exchange`."""

    def __init__(self, team: Team, grid: Grid) -> None:
        self.holdings: Sequence[range] = grid.parts
        row, self.place = divmod(team.rank, grid.columns)
        self._first, self._link = grid.rank(row, 0), team.link
        self._others = [(self.place + shift) % grid.columns for shift in range(1, grid.columns)]

    def swap(self, outgoing: Sequence[Array], incoming: Sequence[Array]) -> None:
        for place in self._others:
            self._link.post(self._first + place, outgoing[place])
        for place in reversed(self._others):
            self._link.receive(self._first + place, incoming[place])
        self._link.settle()

    def send(self, place: int, values: Array) -> None:
        self._link.post(self._first + place, values)
        self._link.settle()

    def receive(self, place: int, values: Array) -> None:
        self._link.receive(self._first + place, values)

"""What the training loop and the cost model ask of a way to update the weights."""

from abc import ABC, abstractmethod

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import LaneTree, Operation
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Batch, Trainable


class UpdateStrategy(ABC):
    """One rank's part in a step, within its column of the grid. It owns the buffers, and lasts as long as the grid."""

    def __init__(self, team: Team, model: Trainable, grid: Grid) -> None:
        self._team, self._model, self._grid = team, model, grid
        self.busy = 0.0
        """Seconds spent on this rank's own lanes."""
        self.error: ForeseenError | None = None
        """What an update raised. The messages go on regardless, until all ranks can stop together."""

    @classmethod
    @abstractmethod
    def schedule(cls, tree: LaneTree, grid: Grid, row: int) -> tuple[Operation, ...]:
        """What a row does in each step, in order. `step` does exactly this."""

    @abstractmethod
    def step(self, batch: Batch) -> None:
        """Learn from one batch, of which this rank is given its own lanes. Afterwards it has the new weights."""

"""What the training loop and the cost model ask of a way to update the weights."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import LaneTree, Operation
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Batch, Trainable


class UpdateStrategy(ABC):
    """One rank's part in a step, within its column of the grid. It owns the buffers, for a whole training."""

    def __init__(self, team: Team, model: Trainable, grid: Grid) -> None:
        """All ranks make theirs at once, also those beyond the grid, and the others have started their model."""
        self._team, self._model = team, model
        self.busy = 0.0
        """Seconds spent on this rank's own lanes."""
        self.error: ForeseenError | None = None
        """What an update raised. The messages go on regardless, until all ranks can stop together."""
        if team.rank < grid.size:
            self.follow(grid)

    @classmethod
    @abstractmethod
    def schedules(cls, tree: LaneTree, grid: Grid, crews: Sequence[range]) -> list[tuple[Operation, ...]]:
        """What each row does in a step, in order. `step` does exactly this. The rows of a crew share memory."""

    @abstractmethod
    def follow(self, grid: Grid) -> None:
        """Take up the schedule for these runs of lanes."""

    def close(self) -> None:  # noqa: B027
        """On all ranks at once: give back what they hold in common."""

    @abstractmethod
    def step(self, batch: Batch) -> None:
        """Learn from one batch, of which this rank is given its own lanes. Afterwards it has the new weights."""

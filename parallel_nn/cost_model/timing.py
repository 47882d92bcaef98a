"""The analytical time T(p) of a training on p ranks.

The update strategy says what each row of the grid does in a step. `Prices` gives the seconds of each such operation,
and `Timeline` follows every row's clock through them. The widest column stands for all, with its exchanges added to its
compute.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.train.loop import STRETCH_SECONDS
from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.cost_model.hardware import Hardware
from parallel_nn.cost_model.prices import Prices
from parallel_nn.cost_model.timeline import Timeline
from parallel_nn.cost_model.workload import Workload


@dataclass(frozen=True)
class CostModel:
    work: Workload
    hardware: Hardware
    steps: int
    strategy: str = "tree"
    dedicated: bool = False

    def seconds(self, nodes: Sequence[Hashable]) -> float:
        """The time of `steps` steps on ranks that lie on these nodes."""
        grid, strategy = self.work.grid(len(nodes), self.dedicated), STRATEGIES[self.strategy]
        prices = Prices(self.work, self.hardware, self.steps, grid, nodes)
        timeline = Timeline(strategy.schedules(self.work.lane_tree, grid, topology.crews(grid, nodes)), prices)
        # All ranks begin the first step together. By the third, one step overlaps the next as it will from then on.
        first, second, third = (timeline.run_step() for _ in range(3))
        steady = third - second
        # Ranks confer after each epoch at least, and the step that follows is a first one again.
        stretches = min(self.steps, self.steps / self.work.epoch_steps + self.steps * steady / STRETCH_SECONDS)
        return stretches * (first + prices.conference()) + (self.steps - stretches) * steady

    def seconds_on(self, ranks: int, cores_per_node: int) -> float:
        """The same for ranks that fill one node after another."""
        return self.seconds([rank // cores_per_node for rank in range(ranks)])

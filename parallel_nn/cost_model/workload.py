"""The counted work of a training, which is all that the cost model knows of a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import LaneTree
from parallel_nn.models.model import Cost, Counted, UpdateSharing

NOMINAL_FLOPS, NOMINAL_STEP_SECONDS = 1e11, 1e-4
"""They only set how many steps a measurement takes, which must be the same on every machine."""


@dataclass(frozen=True)
class Workload:
    """A model's `Plan` and `Cost`, in the form that a study stores."""

    patterns: int
    batch: int | None
    """None where every step takes all patterns."""
    epoch_steps: int
    epochs: int
    lanes: int
    parts: int
    pipelined: bool
    exact: bool
    together: int
    cost: Cost
    elementwise: bool = False
    replicated: bool = False

    @classmethod
    def of(cls, model: Counted) -> Workload:
        plan = model.plan
        cut = plan.lanes, plan.parts, plan.pipelined, plan.exact, plan.together
        batch = plan.batch if plan.shuffled else None
        return cls(
            plan.patterns, batch, plan.epoch_steps, plan.epochs, *cut, model.cost(), plan.elementwise, plan.replicated
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Workload:
        cost = stored["cost"] | {"sharing": UpdateSharing(*stored["cost"].get("sharing", ()))}
        return cls(**{**stored, "cost": Cost(**cost)})

    @property
    def steps(self) -> int:
        """Of the whole training, unless it ends early."""
        return self.epochs * self.epoch_steps

    @property
    def most_lanes(self) -> int:
        """More lanes than this would leave some without a pattern in every step."""
        return min(self.batch or self.patterns, self.patterns)

    @property
    def lane_tree(self) -> LaneTree:
        return LaneTree(self.lanes, self.exact, self.together, self.elementwise, self.replicated)

    def grid(self, ranks: int, dedicated: bool = False) -> Grid:
        return Grid.of(ranks, self.lanes, self.parts, pipelined=self.pipelined, dedicated=dedicated and ranks > 1)

    def most_ranks(self, dedicated: bool = False) -> int:
        return self.parts if self.pipelined else (self.lanes + dedicated) * self.parts

    def step_patterns(self, steps: int) -> float:
        """The mean batch of the first `steps` steps. An epoch's last batch is short."""
        epochs, rest = divmod(steps, self.epoch_steps)
        return (epochs * self.patterns + min(rest * self.most_lanes, self.patterns)) / steps

    def flops(self, steps: int, lanes: int, parts: int) -> float:
        """The mean work of some lanes and parts in one of the first `steps` steps."""
        return self.step_patterns(steps) * self.cost.pattern_flops * lanes / self.lanes * parts / self.parts

    def steps_within(self, seconds: float, share: float = 1.0) -> int:
        """Steps of a share of the work that nominally take this long, as whole epochs where those are short."""
        flops = self.most_lanes * self.cost.pattern_flops + self.cost.update_flops
        steps = max(3, int(seconds / (share * flops / NOMINAL_FLOPS + NOMINAL_STEP_SECONDS)))
        return steps // self.epoch_steps * self.epoch_steps or steps

"""The Hopfield network's side of the training loop: after the packing, each step belongs to one of a rule's passes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from parallel_nn.errors import setting
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.hopfield import sizing, stored, trial
from parallel_nn.models.hopfield.couplings import SUMMED
from parallel_nn.models.hopfield.passes import Packing, PartialSpec, Pass, Workspace
from parallel_nn.models.hopfield.stepwise import Perceptron, Storkey
from parallel_nn.models.hopfield.sums import Gram, Sums
from parallel_nn.models.hopfield.thresholds import Midpoint
from parallel_nn.models.model import GATHERED_SHARE, Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.hopfield import HopfieldSettings

BY_ROWS = ("weights/matrix", "weights/thresholds", "weights/margins")
"""The arrays that are split among the holders of neuron blocks."""
PROBE_GROUP = 2 * WIDTH
"""Probes that the kernel settles together. A chunk is whole groups, of about CHUNK_VALUES values in all."""
MOST_GROUPS, CHUNK_VALUES = 16, 2**19


class Training(Model):
    name = "hopfield"

    def __init__(self, settings: HopfieldSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        self.neurons = problem.features(self.name)
        self.given = settings
        self.chosen = sizing.resolved(settings, problem.patterns, self.neurons)
        """The settings in force. Those that are stored keep "auto", so that a memory that is added to chooses again."""
        self.on_trial = (settings.rule, self.chosen.rule, self.chosen.thresholds) == ("auto", "projection", "zero")
        """Whether the projection gives way to the dense rule if that recalls better. It then stores no basis."""
        self.chunk = PROBE_GROUP * max(1, min(MOST_GROUPS, CHUNK_VALUES // (PROBE_GROUP * self.neurons)))
        self._take_rows(slice(0, self.neurons))
        self.plan = Plan(
            patterns=problem.patterns,
            batch=problem.patterns,
            lanes=self.chosen.lanes,
            parts=sizing.blocks(self.chosen, self.neurons) if self.chosen.partition == "neurons" else 1,
            epochs=1 + len(self.schedule),
            exact=True,
            elementwise=True,
            gathers=True,
            kernel_modules=("bits", "random", "settling") if self.on_trial else ("bits",),
        )

    def _take_rows(self, rows: slice) -> None:
        """Start afresh as the holder of these neurons' rows."""
        self.space = Workspace(self.chosen, self.problem, rows)
        self.packing, passes = _passes(self.space)
        self.schedule = dict(enumerate(((each, step) for each in passes for step in range(each.steps)), start=1))
        """For each step after the packing, its pass and its number within that."""

    def _rows(self, parts: range) -> slice:
        return sizing.rows_of(parts, self.plan.parts, self.neurons)

    def _check_memory(self, holdings: Sequence[range]) -> None:
        rows = max(rows.stop - rows.start for rows in map(self._rows, holdings))
        sizing.check_memory(self.chosen, self.problem.patterns, self.neurons, rows)

    def initial(self, patterns: Patterns) -> Arrays:
        self._check_memory([range(1)])  # what no number of ranks could hold
        return {} if patterns.y is None else {"weights/labels": patterns.targets.astype(np.int64)}

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self._check_memory(exchange.holdings)
        self._take_rows(self._rows(exchange.holdings[exchange.place]))
        for name, values in state.items():
            group, _, name = name.partition("/")
            getattr(self.space, group)[name] = np.require(values, requirements=["C", "W"])

    def rows(self, batch: Batch) -> Arrays:
        return self.packing.rows(batch)

    def keep(self, rows: Arrays) -> None:
        self.packing.keep(**rows)

    def partial_spec(self, step: int) -> PartialSpec:
        current, step = self.schedule[step]
        return current.partial_spec(step)

    def partial(self, batch: Batch, out: Array) -> None:
        current, step = self.schedule[batch.step]
        current.partial(batch, out, step)

    def merge(self, left: Array, right: Array, step: int) -> None:
        self.schedule[step][0].merge(left, right)

    def update(self, total: Array, step: int) -> None:
        current, step = self.schedule[step]
        current.update(total, step)
        self.finished = self.space.finished
        weights = self.space.weights
        if self.on_trial and "basis" in weights and trial.dense_is_better(weights, self.neurons, self.chosen.seed):
            del weights["basis"]

    def shared(self, step: int) -> list[Array]:
        if not step:
            return self.packing.shared()
        current, step = self.schedule[step]
        return current.shared(step)

    def state(self) -> Arrays:
        groups = {"weights": self.space.weights, "progress": self.space.progress}
        return {f"{group}/{name}": values for group, arrays in groups.items() for name, values in arrays.items()}

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        stored.check(self.chosen, self.problem, weights, progress, optional=["basis"] if self.on_trial else [])

    def check_unfinished(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        every = stored.weight_specs(self.chosen, self.problem)
        stored.check(self.chosen, self.problem, weights, progress, optional=every)

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        return (self._rows(parts),) if self.plan.parts > 1 and name in BY_ROWS else ()

    def more_ranks(self) -> str:
        if self.chosen.partition == "patterns":
            return super().more_ranks()
        return (
            f"The rows are split into {self.plan.parts} blocks of at least {WIDTH}; "
            f"raise {setting('blocks')} if they are larger."
        )

    def cost(self) -> Cost:
        packing, passes = _passes(Workspace(self.chosen, self.problem, slice(0, self.neurons)))
        steps = [(each, step) for each in passes for step in range(each.steps)]
        specs = [each.partial_spec(step) for each, step in steps]
        summed = sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in specs)
        shared = sum(values.nbytes for each, step in steps for values in each.shared(step))
        side = min(self.problem.patterns, self.neurons) * (self.chosen.rule == "projection")
        totals = (
            packing.flops() + sum(each.flops() for each in passes),
            4 * summed + 9 * side**3 + 2 * side**2 * self.neurons,
            summed + GATHERED_SHARE * packing.packed_bytes,
            shared + packing.needed_by_slaves * packing.packed_bytes,
        )
        pattern_flops, update_flops, partial_bytes, shared_bytes = (total / self.plan.epochs for total in totals)
        return Cost(pattern_flops, update_flops, partial_bytes, shared_bytes)


def _passes(space: Workspace) -> tuple[Packing, list[Pass]]:
    rule, passes = space.settings.rule, list[Pass]()
    if rule in SUMMED or (rule == "projection" and space.count > space.neurons):
        passes.append(Sums(space))
    elif rule != "dense":
        passes.append((Gram if rule == "projection" else Storkey if rule == "storkey" else Perceptron)(space))
    if space.settings.thresholds == "midpoint" and rule not in ("projection", "perceptron"):
        passes.append(Midpoint(space))
    return Packing(space, needed_by_slaves=not all(isinstance(each, Sums) for each in passes)), passes

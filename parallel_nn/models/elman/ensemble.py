"""Several networks that learn side by side from the same batches, and whose answers are averaged.

    answer(x) = (answer_0(x) + ... + answer_(K-1)(x)) / K        probabilities for classes, else the targets

The members differ in their seeds, and may differ in their settings. To the training loop they are one model, whose
partial result is their gradients end to end. Member 0 is, bit for bit, the network that would be trained alone.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError, setting
from parallel_nn.kernels.simd.memory import Floats
from parallel_nn.models.crew import Crew
from parallel_nn.models.elman.model import Elman
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.elman import ElmanSettings, Resolved

SEED_STRIDE = 1_000_003
"""Between the members' seeds, so that the ensembles of seeds 0, 1, 2 ... have no member in common."""
ALIGNMENT = 16
"""Each member's gradient starts on a whole vector of floats."""


def member_settings(settings: ElmanSettings[Any]) -> list[ElmanSettings[Any]]:
    """The settings of each network by itself. If there are more networks than unlike ones, those take turns."""
    unlike = [{}, *settings.member_changes]
    alone = replace(settings, ensemble=1, members=None)
    return [
        replace(alone, seed=(alone.seed + number * SEED_STRIDE) % 2**63, **unlike[number % len(unlike)])
        for number in range(settings.ensemble)
    ]


def of_member(number: int, arrays: Mapping[str, Array], group: str = "") -> Arrays:
    """One member's arrays under the names that a single network has. `group` is what precedes the names."""
    prefix = f"{group}member_{number}/"
    return {group + name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def averaged(answers: Sequence[Arrays]) -> Arrays:
    """The members' answers as one."""
    mean: Arrays = {name: np.mean([each[name] for each in answers], axis=0) for name in answers[0]}
    return mean | {"prediction": mean["probabilities"].argmax(axis=-1)} if "probabilities" in mean else mean


class Ensemble(Model):
    name = "elman"
    uses_blas = False
    predicts_unfinished = True
    settings: Resolved

    def __init__(self, given: ElmanSettings[None], problem: Problem) -> None:
        own = member_settings(given)
        first = Elman(own[0], problem)
        common = {name: getattr(first.settings, name) for name in ElmanSettings.COMMON}
        self.members = [first, *(Elman(replace(settings, **common), problem) for settings in own[1:])]
        self.settings, self.problem = self._resolved(given), problem
        self.any_length = all(member.any_length for member in self.members)
        self.chunk = min(member.chunk for member in self.members)
        plans = [member.plan for member in self.members]
        if len({plan.parts for plan in plans}) > 1:
            raise InputError(f"With {setting('partition')} layers, all members need the same number of layers.")
        self.plan: Plan = replace(
            first.plan,
            epochs=max(plan.epochs for plan in plans),
            together=min(plan.together for plan in plans),
            kernel_modules=tuple(dict.fromkeys(module for plan in plans for module in plan.kernel_modules)),
        )

    def _resolved(self, given: ElmanSettings[None]) -> Resolved:
        """The first member's settings, and all in which the unlike ones differ from it once defaults are filled in."""
        first, changes = asdict(self.members[0].settings), []
        for member, named in zip(self.members[1:], given.member_changes, strict=False):
            values = asdict(replace(member.settings, seed=given.seed))
            changes.append({name: value for name, value in values.items() if name in named or value != first[name]})
        return replace(self.members[0].settings, ensemble=given.ensemble, members=json.dumps(changes))

    # Training

    def initial(self, patterns: Patterns) -> Arrays:
        return _joined_state([member.initial(patterns) for member in self.members])

    def continued(self, state: Arrays, patterns: Patterns) -> Arrays:
        return _joined_state([member.continued(_own(at, state), patterns) for at, member in enumerate(self.members)])

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self._spans, end = [], 0
        for number, member in enumerate(self.members):
            member.start(_own(number, state), exchange)
            member.finished = number in state.get("progress/stopped", ())
            (size,), _ = member.partial_spec(0)
            self._spans.append(slice(end, end + size))
            end += -(-size // ALIGNMENT) * ALIGNMENT
        self._size = end

    def _learning(self, step: int) -> list[tuple[Elman, slice]]:
        """The members whose epochs are not over, each with its place in a partial result."""
        return [pair for pair in zip(self.members, self._spans, strict=True) if step < pair[0].plan.steps]

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (self._size,), np.float32

    def begin(self, batch: Batch) -> None:
        for member, _ in self._learning(batch.step):
            member.begin(batch)

    def partial(self, batch: Batch, out: Array) -> None:
        end = 0
        for member, span in self._learning(batch.step):
            out[end : span.start], end = 0, span.stop
            member.partial(batch, out[span])
        out[end:] = 0

    def crew_bytes(self) -> int:
        return sum(member.crew_bytes() for member in self.members)

    def join(self, crew: Crew) -> None:
        for member in self.members:
            member.join(crew)

    def update(self, total: Array, step: int) -> None:
        """A slave need not know which members have stopped early. Its gradients for those go unused."""
        for member, span in self._learning(step):
            if not member.finished:
                member.update(total[span], step)
        going_on = [member for member, _ in self._learning(step + 1) if not member.finished]
        self.finished = not going_on

    def shared(self, step: int) -> list[Array]:
        return [values for member, _ in self._learning(step) for values in member.shared(step)]

    def state(self) -> Arrays:
        stopped = np.flatnonzero([member.finished for member in self.members])
        return _joined_state([member.state() for member in self.members]) | {"progress/stopped": stopped}

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        holders = (member for number, member in enumerate(self.members) if f"/member_{number}/" in name)
        return next(holders, self.members[0]).region(name, parts)

    def history(self) -> dict[str, float]:
        """The mean of the members' own figures."""
        figures = [member.history() for member in self.members]
        return {name: sum(each[name] for each in figures) / len(figures) for name in figures[0]}

    def cost(self) -> Cost:
        costs = [member.cost() for member in self.members]
        shares = [member.plan.epochs / self.plan.epochs for member in self.members]
        summed: dict[str, Any] = {
            name: sum(share * getattr(cost, name) for share, cost in zip(shares, costs, strict=True))
            for name in ("pattern_flops", "update_flops", "shared_bytes", "stage_bytes")
        }
        return replace(
            costs[0],
            **summed,
            sharing=costs[0].sharing._replace(
                meetings=sum(cost.sharing.meetings for cost in costs),
                exchanged_bytes=sum(cost.sharing.exchanged_bytes for cost in costs),
            ),
            partial_bytes=sum(cost.partial_bytes for cost in costs),
            swaps=tuple(swap for cost in costs for swap in cost.swaps),
            scatters=tuple(scatter for cost in costs for scatter in cost.scatters),
        )

    def master_bytes(self, ranks: int) -> int:
        return sum(member.master_bytes(ranks) for member in self.members)

    def more_ranks(self) -> str:
        return self.members[0].more_ranks()

    # Use

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        for number, member in enumerate(self.members):
            member.check(of_member(number, weights), of_member(number, progress))

    def load(self, weights: Mapping[str, Array]) -> None:
        for number, member in enumerate(self.members):
            member.load(of_member(number, weights))

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        return averaged([member.predict(patterns, first) for member in self.members])

    def states(self, patterns: Patterns) -> list[Floats]:
        """For each pattern, the members' top layers side by side."""
        by_pattern = list(zip(*(member.states(patterns) for member in self.members), strict=True))
        if any(len({len(states) for states in each}) > 1 for each in by_pattern):
            raise InputError(
                "This ensemble's members cut a pattern into different frames, so their states do not align."
            )
        return [np.hstack(each) for each in by_pattern]

    def advance(self, patterns: Patterns, state: Arrays | None = None) -> tuple[Arrays, Arrays]:
        """As a single network's, with every member's state."""
        answers: list[Arrays] = []
        after: Arrays = {}
        for number, member in enumerate(self.members):
            answer, own = member.advance(patterns, None if state is None else of_member(number, state))
            answers.append(answer)
            after |= {f"member_{number}/{name}": values for name, values in own.items()}
        return averaged(answers), after


def _own(number: int, state: Arrays) -> Arrays:
    return of_member(number, state, "weights/") | of_member(number, state, "progress/")


def _joined_state(states: Sequence[Arrays]) -> Arrays:
    return {
        name.replace("/", f"/member_{number}/", 1): values
        for number, state in enumerate(states)
        for name, values in state.items()
    }

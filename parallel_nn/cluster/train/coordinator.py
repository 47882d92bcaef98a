"""The master's decisions between stretches of steps: how far to go, when to save, when to stop, who takes what."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.events import Note, Progress
from parallel_nn.cluster.train import balancing, checkpoint, loop
from parallel_nn.cluster.train.loop import Orders, Status
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.resources.memory import free_bytes
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import TrainingLog

STRETCH_SECONDS = 0.05
"""Steps shorter than this run several to a stretch, since conferring after each would show in their time."""
CHECKPOINT_SECONDS = 10.0

Saver = Callable[[Callable[[checkpoint.Store], None], bool], None]
"""Called with a function that puts the model's state into a store, and with whether training has ended."""


@dataclass
class Director:
    """Implements `loop.Director`."""

    team: Team
    model: Model
    patterns: Patterns
    running: RunSettings
    log: TrainingLog
    saver: Saver
    checkpoints: bool

    def train(self, state: Arrays, steps: int | None = None) -> None:
        """Train until the last epoch's end, `steps` steps or a request to stop, and save. This empties `state`."""
        model, team = self.model, self.team
        dedicated = self.running.dedicated_master
        plan = model.plan
        grid = Grid.of(team.size, plan.lanes, plan.parts, pipelined=plan.pipelined, dedicated=dedicated)
        if grid.size < team.size:
            team.tell(Note(f"Only {grid.size} of {team.size} ranks have work. {model.more_ranks()}"))
        self._state = state
        self._end = min(model.plan.steps, steps or np.inf)
        self._error: ForeseenError | None = None
        self._stretch, self._busy = range(0), np.zeros(team.size)
        self._interval = CHECKPOINT_SECONDS if self.running.checkpoint_every is None else self.running.checkpoint_every
        self._shown = self._saved = self._conferred = 0.0
        self._ending = False
        team.everyone(loop.train, model, grid, self.running.reduce, director=self)
        if self._error:
            raise self._error

    def first_state(self) -> Arrays:
        state = dict(self._state)
        self._state.clear()
        return state

    def decide(self, statuses: list[Status], grid: Grid) -> Orders:
        now, log, model = perf_counter(), self.log, self.model
        self._error = self._error or next((status.error for status in statuses if status.error), None)
        if self._error:
            return Orders(range(0))
        if not self._stretch:
            self._saved = self._conferred = self._epoch_began = now
        passed, self._conferred = now - self._conferred, now
        log.seconds += passed
        log.step += len(self._stretch)
        log.timings = [_timing(status) for status in statuses]
        epoch_ended = bool(self._stretch) and log.step % model.plan.epoch_steps == 0
        if epoch_ended:
            log.history.append({**model.history(), "seconds": now - self._epoch_began})
            self._epoch_began = now
        log.finished = log.step >= self._end or model.finished
        self._ending = log.finished or any(status.stop for status in statuses)
        self._show(now, epoch_ended)
        if self._ending:
            return Orders(range(0), save=log.finished or self.checkpoints)
        self._busy += [status.busy for status in statuses]
        self._stretch = self._next_stretch(min(passed, now - self._saved))
        save = self.checkpoints and passed > 0 and now - self._saved >= self._interval
        return Orders(self._stretch, save, self._balanced(grid) if epoch_ended else None)

    def save(self, grid: Grid) -> None:
        began, collected = perf_counter(), False

        def collect(store: checkpoint.Store | None) -> None:
            nonlocal collected
            collected = True
            checkpoint.collect_state(self.team, self.model, grid, store)

        try:
            self.saver(collect, self.log.finished)
        except ForeseenError as error:
            self._error = error
            if not collected:
                collect(None)
        self._saved = perf_counter()
        if self.running.checkpoint_every is None:
            self._interval = max(CHECKPOINT_SECONDS, 100 * (self._saved - began))

    def _next_stretch(self, passed: float) -> range:
        step, epoch_steps = self.log.step, self.model.plan.epoch_steps
        count = max(1, int(STRETCH_SECONDS * len(self._stretch) / passed)) if passed else 1
        return range(step, int(min(step + count, (step // epoch_steps + 1) * epoch_steps, self._end)))

    def _balanced(self, grid: Grid) -> tuple[range, ...] | None:
        movable = self.running.balance and self.model.plan.shuffled and grid.columns == 1
        if not movable or grid.rows == 1 or self._busy.max() < balancing.LEAST_SECONDS:
            return None
        busy, self._busy = self._busy[: grid.rows].tolist(), np.zeros(self.team.size)
        lanes = balancing.rebalanced(grid.lanes, busy, moving_seconds=self.patterns.nbytes / 2e9)
        # Patterns too large for the memory come from the disk, whose pace says nothing of the rank's.
        return None if lanes and self.patterns.file and self.patterns.nbytes > free_bytes() else lanes

    def _show(self, now: float, epoch_ended: bool) -> None:
        if self._ending or not self._stretch or now - self._shown > (0.02 if epoch_ended else 0.1):
            self._shown, history, model = now, self.log.history, self.model
            figures = history[-1] if history else {}
            self.team.tell(Progress(self.log.step, int(self._end), len(history), model.plan.epochs, figures))


def _timing(status: Status) -> dict[str, Any]:
    names = ("host", "setup", "compute", "communication", "waiting", "bytes_sent")
    return {name: getattr(status, name) for name in names}

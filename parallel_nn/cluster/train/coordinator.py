"""The master's decisions between stretches of steps: how far to go, when to save, when to stop, who takes what."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.events import Note, Progress
from parallel_nn.cluster.train import balancing, checkpoint, loop
from parallel_nn.cluster.train.loop import STRETCH_SECONDS, Orders, Status
from parallel_nn.errors import ForeseenError
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.resources.memory import free_bytes
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import RankTiming, TrainingLog

CHECKPOINT_SECONDS = 10.0
WORK_PER_SAVE = 100
"""By default, training goes on for at least this many times what the last checkpoint took."""
PROGRESS_SECONDS, EPOCH_PROGRESS_SECONDS = 0.1, 0.02
"""The least time between two events of progress: in general, and at the end of an epoch."""
MOVING_BYTES_PER_SECOND = 2e9
"""The pace at which patterns are taken to follow their lanes to another rank."""

Saver = Callable[[Callable[[checkpoint.Store], None], bool], None]
"""Called with a function that puts the model's state into a store, and with whether training has finished."""


@dataclass
class Coordinator:
    """Implements `loop.Master`. The saver is called at the end, at a stop and, with `checkpoints`, in between."""

    team: Team
    model: Model
    patterns: Patterns
    running: RunSettings
    log: TrainingLog
    saver: Saver
    checkpoints: bool

    def train(self, state: Arrays, steps: int | None = None) -> None:
        """Train until the last epoch's end, `steps` steps or a request to stop, and save. This empties `state`."""
        team, plan, running = self.team, self.model.plan, self.running
        grid = Grid.of(team.size, plan.lanes, plan.parts, pipelined=plan.pipelined, dedicated=running.dedicated_master)
        if grid.size < team.size:
            team.tell(Note(f"Only {grid.size} of {team.size} ranks have work. {self.model.more_ranks()}"))
        self._state, self._plan = state, plan
        self._last_step = min(plan.steps, steps or plan.steps)
        self._error: ForeseenError | None = None
        self._stretch, self._busy = range(0), np.zeros(team.size)
        self._save_interval = CHECKPOINT_SECONDS if running.checkpoint_every is None else running.checkpoint_every
        self._shown_at = self._saved_at = self._conferred_at = 0.0
        self._epochs_shown = len(self.log.history)
        self.hosts: list[str] = []
        strategy = "tree" if running.reduce == "auto" else running.reduce  # `jobs.ranks` chooses, where it is asked
        failure = team.everyone(loop.train, self.model, grid, strategy, master=self)
        if error := self._error or failure:
            raise error

    def first_state(self) -> Arrays:
        state = dict(self._state)
        self._state.clear()
        return state

    def decide(self, statuses: Status, grid: Grid) -> Orders:
        """Book the stretch that has just ended, if any, and give the orders for the next."""
        now, log = perf_counter(), self.log
        if self._error or statuses.failed.any():
            if self._epochs_shown < len(log.history):
                self._show_progress(now)
            return Orders(range(0))
        passed = self._book_stretch(statuses, now)
        epoch_ended = self._is_at_epoch_end()
        if log.finished or statuses.stop.any():
            self._show_progress(now)
            return Orders(range(0), save=True)
        if not self._stretch or now - self._shown_at > (EPOCH_PROGRESS_SECONDS if epoch_ended else PROGRESS_SECONDS):
            self._show_progress(now)
        self._busy += statuses.busy
        self._stretch = self._next_stretch(min(passed, now - self._saved_at))
        save = self.checkpoints and passed > 0 and now - self._saved_at >= self._save_interval
        return Orders(self._stretch, save, self._balanced(grid) if epoch_ended else None)

    def save(self, grid: Grid) -> None:
        began, collected = perf_counter(), False
        self.log.timings = _timings(self.hosts, self._statuses)

        def collect(store: checkpoint.Store | None) -> None:
            nonlocal collected
            collected = True
            checkpoint.collect_state(self.team, self.model, grid, store)

        try:
            self.saver(collect, self.log.finished)
        except ForeseenError as error:
            self._error = error
        if not collected:
            collect(None)  # the slaves have been ordered to send their parts
        self._saved_at = perf_counter()
        if self.running.checkpoint_every is None:
            self._save_interval = max(CHECKPOINT_SECONDS, WORK_PER_SAVE * (self._saved_at - began))

    def _book_stretch(self, statuses: Status, now: float) -> float:
        """Enter the stretch in the log, and return its seconds. Before the first, this starts the clocks."""
        log = self.log
        if not self._stretch:
            self._saved_at = self._conferred_at = self._epoch_began_at = now
        passed, self._conferred_at = now - self._conferred_at, now
        log.seconds += passed
        log.step += len(self._stretch)
        self._statuses = statuses
        if self._is_at_epoch_end():
            log.history.append({**self.model.history(), "seconds": now - self._epoch_began_at})
            self._epoch_began_at = now
        log.finished = log.step >= self._last_step or self.model.finished
        return passed

    def _is_at_epoch_end(self) -> bool:
        return bool(self._stretch) and self.log.step % self._plan.epoch_steps == 0

    def _next_stretch(self, last_seconds: float) -> range:
        """About `STRETCH_SECONDS` of steps at the last stretch's pace, but none beyond the epoch's end."""
        step, epoch_steps = self.log.step, self._plan.epoch_steps
        count = max(1, int(STRETCH_SECONDS * len(self._stretch) / last_seconds)) if last_seconds else 1
        epoch_end = (step // epoch_steps + 1) * epoch_steps
        return range(step, min(step + count, epoch_end, self._last_step))

    def _balanced(self, grid: Grid) -> tuple[range, ...] | None:
        """New runs of lanes, if some rank has been so slow that moving them pays."""
        movable = self.running.balance and self._plan.shuffled and grid.columns == 1
        if not movable or grid.rows == 1 or self._busy.max() < balancing.LEAST_SECONDS:
            return None
        busy, self._busy = self._busy[: grid.rows].tolist(), np.zeros(self.team.size)
        lanes = balancing.rebalanced(grid.lanes, busy, moving_seconds=self.patterns.nbytes / MOVING_BYTES_PER_SECOND)
        # Patterns too large for the memory come from the disk, whose pace says nothing of the rank's.
        return None if lanes and self.patterns.file and self.patterns.nbytes > free_bytes() else lanes

    def _show_progress(self, now: float) -> None:
        history = self.log.history
        ended, latest = tuple(history[self._epochs_shown :]), history[-1] if history else {}
        self._shown_at, self._epochs_shown = now, len(history)
        self.team.tell(Progress(self.log.step, self._last_step, len(history), self._plan.epochs, latest, ended))


def _timings(hosts: list[str], statuses: Status) -> list[RankTiming]:
    seconds = (each.tolist() for each in (statuses.setup, statuses.compute, statuses.communication, statuses.waiting))
    return list(map(RankTiming, hosts, *seconds, statuses.bytes_sent.astype(int).tolist()))

"""Training a model: the checks before it, and what the master does from the first step to the run file."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from parallel_nn.cluster import running as cluster
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cluster.mapping import Spreader
from parallel_nn.cluster.running import Placement
from parallel_nn.cluster.train.checkpoint import Store
from parallel_nn.cluster.train.coordinator import Coordinator
from parallel_nn.data.dataset import Split
from parallel_nn.data.fitting import require_like_training
from parallel_nn.errors import InputError, Stopped, setting
from parallel_nn.jobs import assessing, prediction, ranks, resuming
from parallel_nn.models import catalogue
from parallel_nn.models.model import Model, Problem, Recaller
from parallel_nn.models.patterns import Arrays
from parallel_nn.models.plan import Plan
from parallel_nn.resources import threads
from parallel_nn.resources.cores import is_crowded
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage import claims, files
from parallel_nn.storage.arrays import FileStore, MemoryStore
from parallel_nn.storage.claims import Claim
from parallel_nn.storage.runs import Run, Sources, TrainingLog, read_run, writing_run


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a training, which got as far as `run`."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


@dataclass(frozen=True)
class Output:
    """The files of a training."""

    path: Path
    checkpoint: Path
    """The same file, unless that holds an input, which must stay until the result is whole."""
    claim: Claim | None
    """The master may be another process than the one that claimed the file."""


def validation_share(settings: ModelSettings) -> float:
    """The share of the patterns that the loader is to set aside for this model to validate on."""
    return settings.validation if isinstance(settings, ElmanSettings) else 0.0


def untrained(model: str, settings: ModelSettings, data: Split) -> Model:
    """The model that these settings and this data make, with every default filled in."""
    return catalogue.build(model, settings, Problem.of(data.train, len(data.encoding.classes), data.validation))


def train(
    model: str,
    settings: ModelSettings,
    data: Split,
    *,
    running: RunSettings | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    checkpoint: Path | None = None,
    sources: Sources | None = None,
    placement: Placement | None = None,
    listener: Listener | None = None,
    start_from: Arrays | None = None,
    steps: int | None = None,
    review: bool = True,
    interruptible: bool = False,
) -> Run:
    """Train, and judge the result on the training and test patterns unless `review` is off.

    With `out`, that run file is the result, and until then the checkpoint unless `checkpoint` names another file.
    `start_from` replaces the initial state, and `steps` ends the training early. If `interruptible`, Ctrl-C raises
    `Interrupted` once the step in hand is whole.
    """
    running, listener, sources = running or RunSettings(), listener or ignore, sources or Sources()
    built = untrained(model, settings, data)
    require_like_training(data, built.any_length)
    # A memory compares shapes, so later data may be on any scale.
    encoding = replace(data.encoding, scale=None) if isinstance(built, Recaller) else data.encoding
    run = Run(model, built.settings, built.problem, encoding, TrainingLog(secrets.token_hex(8)), sources=sources)
    output = Output(out, checkpoint or out, claims.held(out.resolve())) if out else None
    if output:
        files.require_distinct(output.path, *data.files)
        files.require_writable(output.path, overwrite=overwrite or resume)
        run.log.data_sha256 = resuming.data_digest(data.train)
        if resume and (finished := _adopt_checkpoint(output, run, listener)):
            return resuming.rescored(output.path, finished, data.test, sources, placement, listener)
    placement = placement or Placement()
    cores = _free_cores(placement)
    placement = placement.settled(partial(ranks.for_training, built, data.train, running))
    way_out = f"Make the model smaller, or share it among the ranks of several hosts with {setting('partition')}."
    require_memory(built.master_bytes(placement.started or 1), f"Training this {model} model", way_out)
    interruptible = interruptible and built.predicts_unfinished
    task = Training(built, run, data, running, output, start_from, steps, review, interruptible)
    with threads.allowing(cores):  # for a job that does not repay starting ranks
        result, is_interrupted = cluster.run(
            task, placement, listener, timeout=running.timeout, resumable=bool(output), interruptible=interruptible
        )
    if is_interrupted:
        raise Interrupted(result) if result.log.step else KeyboardInterrupt
    if output and output.checkpoint != output.path:
        output.checkpoint.unlink(missing_ok=True)
    return read_run(output.path) if output else result


def _free_cores(placement: Placement) -> int:
    """The cores that threads may take: all of them, if the number of ranks was left to the job."""
    return 1 if placement.ranks else placement.settled(lambda cores: cores).ranks or 1


def _adopt_checkpoint(output: Output, run: Run, listener: Listener) -> Run | None:
    """Make the checkpoint this run's own, and return it if nothing is left to do."""
    if not output.checkpoint.exists():
        listener(Note(f"{output.path} has no checkpoint yet, so training starts from the beginning."))
        return None
    earlier = read_run(output.checkpoint)
    resuming.require_same(output.path, earlier, run)
    run.log.token = earlier.log.token
    return earlier if earlier.log.finished and earlier.settings == run.settings else None


@dataclass
class Training:
    """The master's task. Started again, it goes on from its own checkpoint."""

    model: Model
    run: Run
    data: Split
    running: RunSettings
    output: Output | None
    start_from: Arrays | None
    steps: int | None
    review: bool
    interruptible: bool

    def __call__(self, team: Team) -> tuple[Run, bool]:
        """The run, and whether Ctrl-C came while it was made."""
        run, output, state = self.run, self.output, self._first_state(team)
        if output:
            files.require_writable(output.path, overwrite=True, size=sum(values.nbytes for values in state.values()))
        with ExitStack() as result_file:  # it is published once the figures are in it
            saver = partial(self._save, result_file)
            running = self._routed(team)
            coordinator = Coordinator(team, self.model, self.data.train, running, run.log, saver, bool(output))
            coordinator.train(state, self.steps)
            if not run.log.finished and not self.interruptible:
                raise Stopped(f"The run was stopped after step {run.log.step:,}; {self._what_is_kept()}.")
            plan = self.model.plan
            del coordinator, self.model
            if run.log.step:
                run.figures = self._figures(team, plan)
            if self.review and run.log.finished:
                self._judge(team)
        result = replace(run, weights={}, progress={}) if output else run
        return result, self.interruptible and (team.stop.asked or not run.log.finished)

    def _routed(self, team: Team) -> RunSettings:
        """The settings with `auto` replaced by the route for these ranks."""
        if team.size == 1:
            return self.running
        nodes = team.everyone(Team.find_nodes)
        if fewer := ranks.fewer_would_be_faster(self.model, nodes, self.running):
            team.tell(
                Note(f"This training is so small that {fewer} of the {team.size} ranks would probably be faster.")
            )
        # Each of the sharded route's many meetings would wait for whichever rank has lost its core.
        is_busy = self.running.reduce == "auto" and is_crowded()
        route = "tree" if is_busy else ranks.strategy_for(self.model, nodes, self.running)
        return RunSettings.pick(asdict(self.running) | {"reduce": route})

    def _save(self, result_file: ExitStack, collect: Callable[[Store], None], finished: bool) -> None:
        run, output = self.run, self.output
        with ExitStack() as stack:
            store: MemoryStore | FileStore = MemoryStore()
            if output:
                path = output.path if finished else output.checkpoint
                store = stack.enter_context(writing_run(path, run, output.claim))
            collect(store)
            if finished or not output:
                run.weights, run.progress = store.group("weights"), store.group("progress")
                result_file.push(stack.pop_all())

    def _what_is_kept(self) -> str:
        if not self.output:
            return "nothing was saved"
        if self.output.checkpoint == self.output.path:
            return f"{self.output.path} is its checkpoint: add {setting('resume')} to go on"
        return f"{self.output.path} is as it was: give {setting('resume')} in place of {setting('overwrite')} to go on"

    def _first_state(self, team: Team) -> Arrays:
        try:
            earlier = read_run(self.output.checkpoint) if self.output else None
        except InputError:
            earlier = None
        if earlier is None or earlier.log.token != self.run.log.token:
            if self.start_from is None:
                return self.model.initial(self.data.train)
            return self.model.continued(dict(self.start_from), self.data.train)
        self.run.log = earlier.log
        team.tell(Note(f"Resuming after step {earlier.log.step:,}."))
        return earlier.state()

    def _figures(self, team: Team, plan: Plan) -> dict[str, Any]:
        run = self.run
        seen = run.problem.patterns * (run.log.step / plan.epoch_steps if plan.shuffled else 1)
        return {
            "model": run.model,
            "ranks": team.size,
            "lanes": plan.lanes,
            "patterns": run.problem.patterns,
            "steps": run.log.step,
            **({"epochs": len(run.log.history)} if plan.shuffled else {}),
            **_kept_epoch(run.log.history),
            "train_seconds": run.log.seconds,
            "patterns_per_second": seen / run.log.seconds,
        }

    def _judge(self, team: Team) -> None:
        run, test, spread = self.run, self.data.test, Spreader(team)
        model = prediction.loaded(run)
        review = model.review(self.data.train, spread)
        run.figures.update(review.figures)
        # Notes on the data may quote it, so only a memory, which holds its patterns anyway, keeps those.
        run.log.notes = [*(self.data.notes if isinstance(model, Recaller) else ()), *review.notes]
        for note in review.notes:
            team.tell(Note(note))
        if test is not None and test.patterns.y is not None:
            answers = spread(prediction.keeping(["prediction"], model.predict), test.patterns, model.chunk)
            assessing.record(run, test, answers["prediction"])
            for note in assessing.warnings(run.assessment):
                team.tell(Note(note))


def _kept_epoch(history: list[dict[str, float]]) -> dict[str, float]:
    """The figures of the epoch whose weights are the result: the first that validated best, or else the last."""
    kept = dict(history[-1]) if history else {}
    if losses := {at: epoch["validation_loss"] for at, epoch in enumerate(history) if "validation_loss" in epoch}:
        best = min(losses, key=losses.__getitem__)
        kept = {"best_epoch": best + 1, **history[best]}
    kept.pop("seconds", None)
    return kept

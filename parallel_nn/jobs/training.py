"""Training a model: the checks before it, and what the master does from the first step to the run file."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from parallel_nn.cluster import running as cluster
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cluster.mapping import Spreader
from parallel_nn.cluster.running import Placement
from parallel_nn.cluster.train.checkpoint import Store
from parallel_nn.cluster.train.coordinator import Director
from parallel_nn.data.dataset import Split
from parallel_nn.data.fitting import require_like_training
from parallel_nn.data.limits import require_memory
from parallel_nn.errors import InputError, Stopped
from parallel_nn.jobs import assessing, prediction, ranks, resuming
from parallel_nn.models import catalogue
from parallel_nn.models.model import Model, Problem
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage import files
from parallel_nn.storage.arrays import MemoryStore, sha256
from parallel_nn.storage.runs import Run, TrainingLog, read_run, writing_run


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
    placement: Placement | None = None,
    listener: Listener | None = None,
    start_from: Arrays | None = None,
    steps: int | None = None,
    review: bool = True,
) -> Run:
    """Train, and judge the result on the training and test patterns unless `review` is off.

    With `out`, that run file is the checkpoint and then the result. `start_from` replaces the initial state, and
    `steps` ends the training early.
    """
    running, listener = running or RunSettings(), listener or ignore
    built = untrained(model, settings, data)
    require_like_training(data, built.any_length)
    run = Run(model, built.settings, built.problem, data.encoding, TrainingLog(secrets.token_hex(8)))
    if out:
        files.require_writable(out, overwrite=overwrite or resume)
        run.log.data_sha256 = resuming.data_digest(data.train)
        if resume and (finished := _adopt_checkpoint(out, run, listener)):
            return finished
    placement = (placement or Placement()).settled(partial(ranks.for_training, built, data.train))
    way_out = "Make the model smaller, or share it among the ranks of several hosts with --partition."
    require_memory(built.master_bytes(placement.started or 1), f"Training this {model} model", way_out)
    task = Training(built, run, data, running, out, start_from, steps, review)
    result = cluster.run(task, placement, listener, timeout=running.timeout, resumable=out is not None)
    return read_run(out) if out else result


def _adopt_checkpoint(path: Path, run: Run, listener: Listener) -> Run | None:
    """Make the checkpoint this run's own, and return it if nothing is left to do."""
    if not path.exists():
        listener(Note(f"{path} does not exist yet, so training starts from the beginning."))
        return None
    earlier = read_run(path)
    resuming.require_same(path, earlier, run)
    run.log.token = earlier.log.token
    if earlier.log.finished and earlier.settings == run.settings:
        listener(Note(f"{path} is finished already."))
        return earlier
    return None


@dataclass
class Training:
    """The master's task. Started again, it goes on from its own checkpoint."""

    model: Model
    run: Run
    data: Split
    running: RunSettings
    out: Path | None
    start_from: Arrays | None
    steps: int | None
    review: bool

    def __call__(self, team: Team) -> Run:
        run, state = self.run, self._first_state(team)
        if self.out:
            files.require_writable(self.out, overwrite=True, size=sum(values.nbytes for values in state.values()))
        with ExitStack() as open_file:

            def save(collect: Callable[[Store], None], finished: bool) -> None:
                with ExitStack() as stack:
                    store = stack.enter_context(writing_run(self.out, run)) if self.out else MemoryStore()
                    collect(store)
                    if finished:  # the file is published once the figures are in it
                        run.weights, run.progress = store.group("weights"), store.group("progress")
                        open_file.push(stack.pop_all())

            director = Director(team, self.model, self.data.train, self.running, run.log, save, bool(self.out))
            director.train(state, self.steps)
            if not run.log.finished:
                checkpoint = f"{self.out} is its checkpoint: add --resume to go on" if self.out else "nothing was saved"
                raise Stopped(f"The run was stopped after step {run.log.step:,}; {checkpoint}.")
            del director, self.model
            run.figures = self._figures(team)
            if self.review:
                self._judge(team)
        return replace(run, weights={}, progress={}) if self.out else run

    def _first_state(self, team: Team) -> Arrays:
        try:
            earlier = read_run(self.out) if self.out else None
        except InputError:
            earlier = None
        if earlier is None or earlier.log.token != self.run.log.token:
            return self.model.initial(self.data.train) if self.start_from is None else dict(self.start_from)
        self.run.log = earlier.log
        team.tell(Note(f"Resuming after step {earlier.log.step:,}."))
        return earlier.state()

    def _figures(self, team: Team) -> dict[str, Any]:
        run, plan = self.run, untrained(self.run.model, self.run.settings, self.data).plan
        seen = run.problem.patterns * (run.log.step / plan.epoch_steps if plan.shuffled else 1)
        last = {name: value for epoch in run.log.history[-1:] for name, value in epoch.items() if name != "seconds"}
        return {
            "model": run.model,
            "ranks": team.size,
            "lanes": plan.lanes,
            "patterns": run.problem.patterns,
            "steps": run.log.step,
            **({"epochs": len(run.log.history)} if plan.shuffled else {}),
            **last,
            "train_seconds": run.log.seconds,
            "patterns_per_second": seen / run.log.seconds,
            "weights_sha256": sha256(run.weights),
        }

    def _judge(self, team: Team) -> None:
        run, test, spread = self.run, self.data.test, Spreader(team)
        model = prediction.loaded(run)
        review = model.review(self.data.train, spread)
        run.figures.update(review.figures)
        for note in review.notes:
            team.tell(Note(note))
        if test is not None and test.patterns.y is not None:
            answers = spread(model.predict, test.patterns, model.block)["prediction"]
            run.assessment = assessing.assess(test, answers, run.encoding)
            run.mistakes = assessing.mistakes(test, answers, run.encoding)
            scores = ("patterns", "accuracy", "rmse")
            run.figures.update({f"test_{name}": run.assessment[name] for name in scores if name in run.assessment})

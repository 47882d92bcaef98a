"""A sweep from its trials to its run file: the checks before it, and what the master does."""

import math
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from parallel_nn.cluster import running as cluster
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, Progress
from parallel_nn.cluster.farm.dealing import Farm, farming
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Split
from parallel_nn.errors import InputError, Stopped, setting
from parallel_nn.jobs import farming as farms
from parallel_nn.jobs.resuming import data_digest
from parallel_nn.jobs.sweeping import combining, halving
from parallel_nn.jobs.sweeping.fits import Fitter, Scored, badness, held_out, summed
from parallel_nn.jobs.sweeping.halving import Round
from parallel_nn.jobs.sweeping.space import Changes
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.model import Model
from parallel_nn.settings.sweeping import SweepSettings
from parallel_nn.settings.words import changed
from parallel_nn.storage import claims
from parallel_nn.storage.claims import Claim
from parallel_nn.storage.runs import Run, Sources, read_run
from parallel_nn.storage.sweeps import BEST, Fit, Losses, Outcome, SweepFolder

SHARED_SECONDS = 3.0
"""A winner that trains in less is left to the master. Ranks would save it little, and on a busy machine delay it."""


@dataclass(frozen=True)
class Searched:
    """All that a sweep found."""

    trials: list[Changes]
    rounds: list[Round]
    outcomes: dict[Fit, Outcome]
    ranked: list[int]
    """The trials that finished the last round, best first."""
    members: list[int]
    """The winner: the best trial, and any that join it in an ensemble."""
    losses: Losses
    """The winner's, on the validation patterns."""


def score(losses: Losses, classifies: bool) -> float:
    """The accuracy, or the root mean squared error."""
    mean = losses.total / losses.count
    return (losses.count - losses.total) / losses.count if classifies else math.sqrt(mean)


def sweep(
    fitter: Fitter,
    data: Split,
    settings: SweepSettings,
    claim: Claim,
    out: Path,
    *,
    overwrite: bool,
    sources: Sources,
    placement: Placement,
    listener: Listener,
) -> tuple[Searched, Run]:
    """Score the trials, train the winner on all of `data`, and test it. `claim` is on the folder's run file."""
    models = _buildable(fitter, data)
    sizes = [len(held_out(fold).patterns) for fold in fitter.folds]
    finalists = (settings.combine or 1) if settings.halving else len(fitter.trials)
    has_epochs = all(model.plan.shuffled for model in models.values())
    rounds = halving.rounds(len(fitter.trials), sizes, settings.seeds, finalists, has_epochs)
    folder = SweepFolder(out)
    folder.open(_description(fitter, data, settings), overwrite)
    seconds = {trial: farms.expected_seconds(model) for trial, model in models.items()}
    search = _Search(fitter, data, settings, sources, folder, claim, rounds, models, seconds)
    if not placement.started and _is_finished(out / BEST):
        placement = Placement(1)
    expected = [seconds.get(fit.trial, 0.0) for fit in rounds[0].fits(range(len(fitter.trials)))]
    placement = placement.settled(partial(farms.helpful_ranks, expected))
    try:
        searched = cluster.run(search, placement, listener, timeout=fitter.running.timeout, resumable=True)
    except Stopped:
        again = "the same command" + f" without {setting('overwrite')}" * overwrite
        raise Stopped(
            f"The sweep was stopped. Its finished trainings are kept in {out}, and {again} goes on."
        ) from None
    return searched, read_run(out / BEST)


def _buildable(fitter: Fitter, data: Split) -> dict[int, Model]:
    """The trials' untrained models. Those that are refused get their rows later, unless all are."""
    models, reason = {}, ""
    for trial in range(len(fitter.trials)):
        try:
            models[trial] = untrained(fitter.model, fitter.settings_of(trial), data)
        except InputError as error:
            reason = reason or error.message
    if not models:
        raise InputError(f"No trial can be trained. {reason}")
    return models


def _description(fitter: Fitter, data: Split, settings: SweepSettings) -> dict[str, Any]:
    """All that decides the scores and the winner."""
    return {
        "model": fitter.model,
        "settings": changed(fitter.settings),
        "trials": fitter.trials,
        "data": data_digest(data.train),
        "folds": [data_digest(held_out(fold).patterns) for fold in fitter.folds],
        **{name: getattr(settings, name) for name in ("seeds", "halving", "combine")},
    }


def _is_finished(best: Path) -> bool:
    with suppress(InputError):
        return read_run(best).log.finished
    return False


@dataclass
class _Search:
    """The master's task. Started again, it finds the finished trainings in the folder, and decides as before."""

    fitter: Fitter
    data: Split
    settings: SweepSettings
    sources: Sources
    folder: SweepFolder
    claim: Claim
    rounds: list[Round]
    models: dict[int, Model]
    seconds: dict[int, float]
    """Expected of each trial's training."""
    outcomes: dict[Fit, Outcome] = field(default_factory=dict)

    def __call__(self, team: Team) -> Searched:
        self._tell, self._job, best = team.tell, secrets.token_hex(4), self.folder.path / BEST
        if not best.exists():
            farms.load_kernels_of(team, self.models.values())
        ranked = farming(team, self.fitter, self._run_rounds, self.settings.ranks_per_trial)
        members, losses = ranked[:1], self._losses(self.rounds[-1], ranked[0])
        if self.fitter.keeps_answers:
            candidates = combining.compatible(ranked, self.models)[: self.settings.combine]
            members, losses = combining.best_ensemble(candidates, self.rounds[-1], self.fitter, self.folder)
        assert losses
        self._train_winner(team, members, best)
        return Searched(self.fitter.trials, self.rounds, self.outcomes, ranked, members, losses)

    def _run_rounds(self, farm: Farm[Fit, Scored]) -> list[int]:
        """The trials that finish the last round, best first."""
        trials = list(range(len(self.fitter.trials)))
        for number, this in enumerate(self.rounds):
            trials = trials[: this.trials]
            self._run_round(farm, this, trials, halving.fits_left(self.rounds[number:]))
            scored = {trial: badness(losses) for trial in trials if (losses := self._losses(this, trial))}
            if not scored:
                reason = next(
                    outcome.reason
                    for outcome in map(self.outcomes.get, this.fits(trials))
                    if outcome and outcome.reason
                )
                raise InputError(f"No trial could be trained. {reason}")
            trials = sorted(scored, key=lambda trial: (scored[trial], trial))
        return trials

    def _run_round(self, farm: Farm[Fit, Scored], this: Round, trials: Sequence[int], later: int) -> None:
        wanted = [fit for fit in this.fits(trials) if fit not in self.outcomes]
        self.outcomes |= {fit: outcome for fit in wanted if (outcome := self.folder.outcome(fit))}
        waiting = [fit for fit in wanted if fit not in self.outcomes]
        if waiting and len(waiting) < len(wanted):
            self._tell(Note(f"Going on after {len(self.outcomes):,} finished trainings."))
        total = len(self.outcomes) + len(waiting) + later
        scored = [losses for trial in trials if (losses := self._losses(this, trial))]
        for done in farm.each(waiting, lambda fit: self.seconds.get(fit.trial, 0.0)):
            losses, answers, reason = done.result
            self.outcomes[done.task] = outcome = Outcome(
                losses, reason, done.seconds, done.ended, self._job, farm.workers
            )
            self.folder.keep(done.task, outcome, answers, self.claim)
            scored = sorted(filter(None, [*scored, self._losses(this, done.task.trial)]), key=badness)[:1]
            self._show(total, scored)

    def _show(self, total: int, best: list[Losses]) -> None:
        classifies, count = not self.data.encoding.outputs, len(self.outcomes)
        figures = {"best_accuracy" if classifies else "best_rmse": score(losses, classifies) for losses in best}
        self._tell(Progress(count, total, count, total, figures, unit="training"))

    def _losses(self, this: Round, trial: int) -> Losses | None:
        """A trial's in a round. None while a fit is missing, or if one has failed."""
        outcomes = [self.outcomes.get(fit) for fit in this.fits([trial])]
        scored = [outcome.losses for outcome in outcomes if outcome and not outcome.reason]
        return summed(scored) if len(scored) == len(outcomes) else None

    def _train_winner(self, team: Team, members: Sequence[int], best: Path) -> None:
        fitter, data = self.fitter, self.data
        settings = combining.settings_for(members, fitter)
        is_long = farms.expected_seconds(untrained(fitter.model, settings, data)) > SHARED_SECONDS
        with claims.borrowing(self.claim):
            train(
                *(fitter.model, settings, data),
                running=fitter.running,
                out=best,
                resume=best.exists(),
                sources=self.sources,
                placement=Placement(team=team if is_long else Team(stop=team.stop)),
                listener=self._tell,
            )

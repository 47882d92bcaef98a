"""A sweep's table and page."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from parallel_nn.jobs.sweeping import summary
from parallel_nn.jobs.sweeping.search import Searched, score
from parallel_nn.jobs.sweeping.summary import Standing, spelt_value
from parallel_nn.reports.commands import command, training_command
from parallel_nn.reports.page import number, percent, write_page
from parallel_nn.settings.words import option_words
from parallel_nn.storage.runs import Run
from parallel_nn.storage.sweeps import BEST, PAGE, TABLE
from parallel_nn.storage.tables import write_csv

MOST_SHOWN = 200


@dataclass
class SweepReport:
    searched: Searched
    run: Run
    """The winner, trained on all training patterns."""
    folder: Path

    def __post_init__(self) -> None:
        self.classifies = not self.run.encoding.outputs
        self.measure = "accuracy" if self.classifies else "RMSE"
        self.standings = summary.standings(self.searched, self.classifies)
        self.pace = summary.pace(list(self.searched.outcomes.values()))
        self.command = self._command()

    def _command(self) -> str | None:
        """What trains the winner again, to the same bits."""
        run = self.run
        if len(self.searched.members) == 1:
            return training_command(run)
        options = {"like": self.folder / BEST, "out": "again.h5"}
        if run.sources.test:
            options["test"] = run.sources.test
        return command(["train", run.model, run.sources.data], options)

    def figures(self) -> dict[str, Any]:
        """What --json prints."""
        searched, pace, trained = self.searched, self.pace, self.run.figures
        return {
            "model": self.run.model,
            "trials": len(searched.trials),
            "failed_trials": sum(row.status == "failed" for row in self.standings),
            "trainings": pace.trainings,
            "best": asdict(self.run.settings),
            "best_trials": [trial + 1 for trial in searched.members],
            "validation_score": score(searched.losses, self.classifies),
            **{name: value for name, value in trained.items() if name.startswith("test_")},
            "farm_seconds": pace.seconds,
            "speedup": pace.speedup,
            "efficiency": pace.efficiency,
            "weights_sha256": trained["weights_sha256"],
            "command": self.command,
            "out": str(self.folder),
        }

    def shown(self, value: float | None) -> str:
        return percent(value) if self.classifies else number(value)

    def row(self, standing: Standing) -> list[str]:
        """For people: the trial, its options, its score, its interval and its status."""
        options = " ".join(option_words(standing.changes)) or "(defaults)"
        interval = " to ".join(map(self.shown, standing.interval or ())) or "-"
        return [str(standing.trial), options, self.shown(standing.score), interval, standing.status]

    def write(self, fold_sizes: list[int]) -> None:
        names, searched = summary.varied_names(self.searched), self.searched
        header = ["trial", *names, "score", "interval_low", "interval_high", "trainings", "status", "reason"]
        rows = (
            [
                *(row.trial, *(spelt_value(row.changes.get(name)) for name in names)),
                *(row.score, *(row.interval or (None, None)), row.trainings, row.status, row.reason),
            ]
            for row in self.standings
        )
        write_csv(self.folder / TABLE, header, rows)
        shown = self.standings[:MOST_SHOWN]
        ends = [end for row in shown if row.score is not None for end in row.interval or [row.score]]
        write_page(
            self.folder / PAGE,
            "sweep.html",
            report=self,
            figures=self.figures(),
            standings=shown,
            axis=(min(ends), max(ends)),
            effects=summary.effects(searched, self.classifies),
            rounds=searched.rounds,
            fold_sizes=fold_sizes,
        )

"""The trainings that a plan prices. Each is built from the very options that are printed for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.cost_model.hardware import Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.errors import InputError, setting
from parallel_nn.models import catalogue
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.words import changed, option_words
from parallel_nn.studies.analysis.results import Results, Series
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.records import Trial


@dataclass(frozen=True)
class Recipe:
    """A series' training, with some settings changed."""

    results: Results
    series: Series
    changes: Mapping[str, int]
    """Any of batch, lanes, blocks and epochs."""
    trial: Trial | None = None
    """Set if this is the shortest training that reached the study's target."""

    @classmethod
    def to_target(cls, results: Results, series: Series) -> Recipe | None:
        search = results.searches.get(series.cut)
        trial = search.shortest if search else None
        return cls(results, series, {"epochs": trial.epochs}, trial) if trial else None

    @property
    def largest(self) -> Case:
        """In weak scaling, a plan is for the batch and the lanes of the largest problem."""
        return max(self.results.series()[self.series], key=lambda case: case.size)

    def given(self) -> ModelSettings:
        """The settings for `train`. What the study's user left open stays open, unless format 1 does not say."""
        subject, cut, timed = self.results.subject, self.series.cut, self.results.workload(self.largest)
        kind = settings_class(subject.model)
        if subject.probes:
            return kind.pick(subject.given or {})
        studied: dict[str, Any] = cut.settings() | {"lanes": timed.lanes}
        if subject.weak:
            studied["batch"] = timed.batch
        if subject.given is None:
            return kind.pick({**kind.FORMAT_1, **subject.settings, **studied, **self.changes})
        if self.changes.get("batch", timed.batch) != timed.batch:
            studied["lanes"] = subject.given.get("lanes")
        if "blocks" in self.changes and not cut.blocks:
            studied["partition"] = "grid" if timed.batch and "lanes" in self.changes else "neurons"
            studied["lanes"] = None
        if "lanes" in self.changes and cut.partition == "neurons" and timed.batch:
            studied["partition"] = "grid"
        return kind.pick({**subject.given, **studied, **self.changes})

    def options(self, ranks: int, route: str) -> list[str]:
        """The words that follow `train MODEL DATA --out RUN.h5`."""
        subject, search = self.results.subject, self.results.searches.get(self.series.cut)
        values = {**subject.reading, "test": search.test if search and self.trial else None, **changed(self.given())}
        if subject.probes:
            return option_words(values)
        if ranks > 1:
            values |= {"reduce": route, "dedicated_master": self.series.dedicated_master or None}
        return option_words(values | {"n_ranks": ranks})


@dataclass(frozen=True)
class Candidate:
    recipe: Recipe
    cut: Cut
    settings: Mapping[str, object]
    """With the defaults filled in."""
    model: CostModel
    """Of the whole training."""

    @classmethod
    def of(cls, recipe: Recipe, network: Wire, route: str) -> Candidate:
        """`network` is the link between nodes."""
        results, series, subject = recipe.results, recipe.series, recipe.results.subject
        timed, given = results.runs(recipe.largest)[0], recipe.given()
        _require_changeable(recipe, given)
        if subject.problem and not subject.probes:
            built = catalogue.build(subject.model, given, subject.problem)
            work, cut, settings = Workload.of(built), Cut.of(built), asdict(built.settings)
        else:
            work = _resized(timed.workload, **recipe.changes)
            cut, settings = series.cut._replace(lanes=work.lanes), asdict(given)
        if (lanes := recipe.changes.get("lanes", 1)) > work.most_lanes:
            raise InputError(f"{setting('lanes')} {lanes} is more than the {work.most_lanes} patterns of a step.")
        if recipe.changes.get("blocks", 1) > 1 and not cut.blocks:
            raise InputError(f"With the study's settings this model splits no neurons. Leave out {setting('blocks')}.")
        ended_early = timed.steps < min(subject.steps_of(series.cut), timed.workload.steps)
        steps = min(work.steps, timed.steps // timed.workload.epoch_steps * work.epoch_steps) if ended_early else 0
        steps = recipe.trial.steps if recipe.trial else steps or work.steps
        hardware = replace(results.hardware(series.cut), between=network)
        return cls(recipe, cut, settings, CostModel(work, hardware, steps, route, series.dedicated_master))

    def by(self, route: str) -> Candidate:
        return replace(self, model=replace(self.model, strategy=route))

    def changed(self, **changes: int) -> Candidate:
        recipe = Recipe(self.recipe.results, self.recipe.series, {**self.recipe.changes, **changes})
        return Candidate.of(recipe, self.model.hardware.between, self.model.strategy)


def routes_for(results: Results, series: Series, asked: str) -> list[str]:
    """The routes that could differ. Recall has but one, and a single row of ranks has nothing to reduce."""
    if results.subject.probes:
        return ["tree"]
    if asked != "auto":
        return [asked]
    return ["tree"] if series.cut.partition in ("neurons", "layers") else list(STRATEGIES)


def _require_changeable(recipe: Recipe, given: ModelSettings) -> None:
    subject = recipe.results.subject
    for name in recipe.changes:
        if subject.probes:
            raise InputError(f"This study timed recall, which {setting(name)} does not change. Leave it out.")
        if not hasattr(given, name):
            raise InputError(f"The {subject.model} model has no {setting(name)}. Leave it out.")
        if not subject.problem and name != "lanes" and (name == "blocks" or not hasattr(given, "batch")):
            raise InputError(f"This folder's format lacks what {setting(name)} needs. Run the study in a new folder.")


def _resized(work: Workload, batch: int | None = None, lanes: int | None = None, epochs: int | None = None) -> Workload:
    """For a folder of format 1, which holds the counted work but not the problem to build a model from."""
    new = replace(work, lanes=lanes or work.lanes, epochs=epochs or work.epochs)
    if batch:
        batch = min(batch, work.patterns)
        new = replace(new, batch=batch, epoch_steps=-(-work.patterns // batch))
    # The kernels go on taking about as many patterns at once, in a power of two of lanes.
    patterns_at_once = work.together * work.most_lanes / work.lanes
    lanes_at_once = max(1, int(patterns_at_once * new.lanes / new.most_lanes))
    return replace(new, together=2 ** (lanes_at_once.bit_length() - 1) if work.together > 1 else 1)

"""Advice on rank counts for a described cluster, from a study's constants. Everything here is a prediction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import ASSUMED_BETWEEN, Wire
from parallel_nn.errors import InputError, flag
from parallel_nn.settings.study import RECALL_NOISE, PlanSettings
from parallel_nn.settings.words import option_words
from parallel_nn.studies.analysis import targets
from parallel_nn.studies.analysis.candidates import Candidate, Recipe, routes_for
from parallel_nn.studies.analysis.figures import SeriesSettings, TargetFigures
from parallel_nn.studies.analysis.limits import LARGER_BATCH, Remedy, diagnosis
from parallel_nn.studies.analysis.results import Results, Series
from parallel_nn.studies.analysis.trust import Trust
from parallel_nn.studies.cases import Case

LEAST_LATENCY_SECONDS = 1e-9
"""The closed form divides by the latency."""


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """The cluster that is planned for. A figure's source is "given", "measured" or "assumed"."""

    max_ranks: int
    cores_per_node: int
    latency_seconds: float
    bytes_per_second: float
    latency_source: str
    bandwidth_source: str


@dataclass(frozen=True, kw_only=True)
class PredictedPoint:
    ranks: int
    nodes: int
    seconds: float
    seconds_range: tuple[float, float]
    startup_seconds: float
    """Not a part of any other figure."""
    speedup: float
    efficiency: float
    core_hours: float
    idle_ranks: int


@dataclass(frozen=True)
class Alternative:
    """The best of another series of the study, or of another route."""

    series: str
    reduce: str
    optimal_ranks: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Advice(SeriesSettings):
    """The object that `plan --json` prints, under the names of these fields."""

    prediction: bool = True
    """Marks the figures as predicted, and not measured."""
    model: str
    series: str
    phase: str
    patterns: int
    epochs: int
    steps: int
    seconds: float
    startup_seconds: float
    options: list[str]
    """The words that make `train` do the recommended run."""
    recall_options: list[str] | None
    """If recall was timed, `options` store the memory, and these words are for `recall`."""
    target: TargetFigures | None
    warnings: list[str]
    optimal_ranks: int
    optimal_at_least: bool
    efficient_ranks: int
    closed_form_ranks: float
    limit: str
    advice: str
    remedies: list[Remedy]
    cluster: Cluster
    points: list[PredictedPoint]
    alternatives: list[Alternative]


class Priced(NamedTuple):
    candidate: Candidate
    name: str
    """Of its series."""
    seconds: dict[int, float]
    """By ranks."""

    @property
    def ranks(self) -> int:
        return optimum.fastest(self.seconds)

    @property
    def least(self) -> float:
        return min(self.seconds.values())


def plan(path: Path, settings: PlanSettings) -> Advice:
    """The whole training's time over rank counts, for the series and the route that are predicted to be fastest."""
    results = Results.read(path)
    cluster, network = _cluster(results, settings)
    most, node, names, subject = cluster.max_ranks, cluster.cores_per_node, results.names(), results.subject
    candidates = [
        Candidate.of(recipe, network, route)
        for recipe in _recipes(results, settings)
        for route in routes_for(results, recipe.series, settings.reduce)
    ]
    if not candidates:
        raise InputError(f"The study in {path} has no finished calibration. Run its command again to go on.")
    priced = [Priced(each, names[each.recipe.series], optimum.search(each.model, most, node)) for each in candidates]
    best, *others = sorted(priced, key=lambda each: each.least)
    best = best._replace(seconds=optimum.curve(best.candidate.model, most, node, best.seconds))
    priced = [best, *others]
    candidate, seconds, fastest = best.candidate, best.seconds, best.ranks
    model, cut, trust = candidate.model, candidate.cut, Trust(candidate, seconds, node)
    found = diagnosis(candidate, seconds, most, node)
    return Advice(
        cut.partition,
        cut.lanes,
        cut.blocks,
        model.work.batch,
        model.strategy,
        model.dedicated,
        model=subject.model,
        series=best.name,
        phase=subject.phase,
        patterns=model.work.patterns,
        epochs=model.steps // model.work.epoch_steps,
        steps=model.steps,
        seconds=seconds[fastest],
        startup_seconds=_startup_seconds(candidate.recipe, fastest),
        options=candidate.recipe.options(fastest, model.strategy),
        recall_options=option_words({"noise": RECALL_NOISE, "n_ranks": fastest}) if subject.probes else None,
        target=_target(results, priced) if candidate.recipe.trial else None,
        warnings=[*trust.warnings(), *_warnings(candidate, cluster, fastest)],
        optimal_ranks=fastest,
        optimal_at_least=fastest == most < model.work.most_ranks(model.dedicated),
        efficient_ranks=optimum.largest_efficient(seconds),
        closed_form_ranks=optimum.closed_form(model, node),
        limit=found.limit,
        advice=found.advice,
        remedies=found.remedies,
        cluster=cluster,
        points=_points(best, trust, cluster),
        alternatives=_alternatives(best, priced),
    )


def _alternatives(best: Priced, priced: list[Priced]) -> list[Alternative]:
    """The best series on its other routes, and each other series on its best. `priced` has the fastest first."""
    others = {each.name: each for each in reversed(priced) if each.name != best.name}
    routes = [each for each in priced if each.name == best.name and each is not best]
    return [
        Alternative(each.name, each.candidate.model.strategy, each.ranks, each.least)
        for each in [*routes, *others.values()]
    ]


def _recipes(results: Results, settings: PlanSettings) -> list[Recipe]:
    """One for each series, less those that differ only in their route. Batches compare only at a measured target."""
    changes = {name: value for name in ("batch", "lanes", "blocks", "epochs") if (value := getattr(settings, name))}
    distinct = {(each.cut, each.dedicated_master): each for each in results.series()}
    every = [each for each in distinct.values() if each.cut in results.calibrations]
    of_batch = [each for each in every if settings.batch and results.workload(Case(each.cut)).batch == settings.batch]
    to_target = list(filter(None, (Recipe.to_target(results, each) for each in (of_batch if changes else every))))
    if to_target and changes.keys() <= {"batch"}:
        return to_target
    alike = of_batch or [each for each in every if each.cut.batch == every[0].cut.batch]
    return [Recipe(results, each, changes) for each in _concerned(alike, settings)]


def _concerned(every: list[Series], settings: PlanSettings) -> list[Series]:
    """In a comparison, lanes and blocks go to the partitions that have them."""
    if settings.blocks:
        every = [each for each in every if each.cut.blocks] or every[:1]
    if settings.lanes:
        every = [each for each in every if each.cut.partition != "neurons"] or every
    return every


def _target(results: Results, priced: list[Priced]) -> TargetFigures | None:
    choices = [
        targets.choice(each.candidate.recipe, each.name, ranks, each.candidate.model.strategy, each.seconds[ranks])
        for each in priced
        for ranks in {1, each.ranks, _cheapest(each.seconds)}
    ]
    return targets.figures(results, choices)


def _cheapest(seconds: dict[int, float]) -> int:
    return min(seconds, key=lambda ranks: ranks * seconds[ranks])


def _startup_seconds(recipe: Recipe, ranks: int) -> float:
    """Reading the data, and the start of the study's largest launch that is no larger and had a core for each rank."""
    results = recipe.results
    first, *others = results.series()[recipe.series]
    fitting = [case for case in others if case.ranks <= ranks and "oversubscribed" not in results.labels(case)]
    return results.subject.reading_seconds + results.startup_seconds([first, *fitting][-1])


def _warnings(candidate: Candidate, cluster: Cluster, ranks: int) -> Iterator[str]:
    recipe, work = candidate.recipe, candidate.model.work
    results, timed = recipe.results, recipe.results.runs(recipe.largest)[0]
    if ranks > cluster.cores_per_node and "assumed" in (cluster.latency_source, cluster.bandwidth_source):
        measure = f"`doctor` on two nodes measures it, for {flag('latency')} and {flag('bandwidth')}"
        yield f"The link between nodes is assumed. {measure}."
    if work.batch != timed.workload.batch:
        yield f"Batch {work.batch} learns differently, and its accuracy was not measured. {LARGER_BATCH}"
    elif results.searches and not recipe.trial:
        yield "This run is not one that the study saw reach its target accuracy."
    may_end = candidate.settings.get("validation") or candidate.settings.get("rule") in ("perceptron", "piecewise")
    if may_end and not recipe.trial and timed.steps < candidate.model.steps:
        yield f"This training may end early, so {candidate.model.steps:,} steps are the most that it takes."
    if results.subject.given is None:
        yield "This folder's format does not hold the data's options. Add those of the study to the ones printed."


def _cluster(results: Results, settings: PlanSettings) -> tuple[Cluster, Wire]:
    """The cluster, and the link between its nodes."""
    measured, (latency, bandwidth) = results.between(), settings.network()
    network, source = measured or ASSUMED_BETWEEN, "measured" if measured else "assumed"
    if latency is not None or bandwidth is not None:
        latency_seconds = network.latency if latency is None else max(latency, LEAST_LATENCY_SECONDS)
        network = Wire.described(latency_seconds, bandwidth or network.bandwidth)
    cluster = Cluster(
        max_ranks=settings.max_ranks,
        cores_per_node=settings.cores_per_node or results.cores_per_node(),
        latency_seconds=network.latency,
        bytes_per_second=network.bandwidth,
        latency_source=source if latency is None else "given",
        bandwidth_source=source if bandwidth is None else "given",
    )
    return cluster, network


def _points(best: Priced, trust: Trust, cluster: Cluster) -> list[PredictedPoint]:
    """The curve, and beyond it some counts that would leave ranks idle, to show what they would cost."""
    model, seconds = best.candidate.model, best.seconds
    doublings = {*(2**power for power in range(cluster.max_ranks.bit_length())), cluster.max_ranks}
    idle = {ranks: model.seconds_on(ranks, cluster.cores_per_node) for ranks in doublings - set(seconds)}
    return [
        PredictedPoint(
            ranks=ranks,
            nodes=math.ceil(ranks / cluster.cores_per_node),
            seconds=time,
            seconds_range=trust.seconds_range(ranks, time),
            startup_seconds=_startup_seconds(best.candidate.recipe, ranks),
            speedup=seconds[1] / time,
            efficiency=seconds[1] / time / ranks,
            core_hours=ranks * time / 3600,
            idle_ranks=ranks - model.work.grid(ranks, model.dedicated).size,
        )
        for ranks, time in sorted((seconds | idle).items())
    ]

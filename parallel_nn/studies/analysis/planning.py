"""Advice on rank counts for a described cluster, from a study's constants. Everything here is a prediction."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import ASSUMED_BETWEEN, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.errors import InputError
from parallel_nn.settings.study import PlanSettings
from parallel_nn.studies.analysis.figures import SeriesSettings
from parallel_nn.studies.analysis.limits import Remedy, diagnosis, resized
from parallel_nn.studies.analysis.results import Results, Series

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
    speedup: float
    efficiency: float
    core_hours: float
    idle_ranks: int


@dataclass(frozen=True)
class Alternative:
    """The best of another series of the study."""

    series: str
    optimal_ranks: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Advice(SeriesSettings):
    """The object that `plan --json` prints, under the names of these fields."""

    prediction: bool = True
    """Marks the figures as predicted, and not measured."""
    model: str
    series: str
    batch: int | None
    steps: int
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


def plan(path: Path, settings: PlanSettings) -> Advice:
    """The whole training's time over rank counts, for whichever of the study's series is predicted to be fastest."""
    results = Results.read(path)
    cluster, network = _cluster(results, settings)
    most, node = cluster.max_ranks, cluster.cores_per_node
    models = {series: model for series in results.series() if (model := _whole(results, series, network, settings))}
    if not models:
        raise InputError(f"The study in {path} has no finished calibration. Run its command again to go on.")
    names, curves = results.names(), {series: optimum.curve(model, most, node) for series, model in models.items()}
    best = min(curves, key=lambda series: min(curves[series].values()))
    model, seconds = models[best], curves[best]
    fastest, found = optimum.fastest(seconds), diagnosis(model, best.cut.partition, seconds, most, node)
    return Advice(
        *best.cut._replace(lanes=model.work.lanes),
        best.reduce,
        best.dedicated_master,
        model=results.subject.model,
        series=names[best],
        batch=model.work.batch,
        steps=model.steps,
        optimal_ranks=fastest,
        optimal_at_least=fastest == most < model.work.most_ranks(model.dedicated),
        efficient_ranks=optimum.largest_efficient(seconds),
        closed_form_ranks=optimum.closed_form(model, node),
        limit=found.limit,
        advice=found.advice,
        remedies=found.remedies,
        cluster=cluster,
        points=_points(model, seconds, cluster),
        alternatives=[
            Alternative(names[series], optimum.fastest(curve), min(curve.values()))
            for series, curve in curves.items()
            if series != best
        ],
    )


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


def _whole(results: Results, series: Series, network: Wire, settings: PlanSettings) -> CostModel | None:
    """The model of the series' largest problem, trained to its end, on the cluster."""
    case = max(results.series()[series], key=lambda case: case.size)
    if not (model := results.cost_model(series, case)):
        return None
    ended_early = model.steps < results.subject.steps
    steps = model.steps if ended_early else model.work.steps
    model = replace(model, steps=steps, hardware=replace(model.hardware, between=network))
    if settings.batch and not model.work.batch:
        raise InputError(f"The {results.subject.model} model takes all patterns in each step. Leave out --batch.")
    model = resized(model, settings.batch, None if series.cut.partition == "neurons" else settings.lanes)
    if settings.lanes and settings.lanes > model.work.most_lanes:
        raise InputError(f"--lanes {settings.lanes} is more than the {model.work.most_lanes} patterns of a step.")
    return model


def _points(model: CostModel, seconds: dict[int, float], cluster: Cluster) -> list[PredictedPoint]:
    """The curve, and beyond it some counts that would leave ranks idle, to show what they would cost."""
    doublings = {*(2**power for power in range(cluster.max_ranks.bit_length())), cluster.max_ranks}
    idle = {ranks: model.seconds_on(ranks, cluster.cores_per_node) for ranks in doublings - set(seconds)}
    return [
        PredictedPoint(
            ranks=ranks,
            nodes=math.ceil(ranks / cluster.cores_per_node),
            seconds=time,
            speedup=seconds[1] / time,
            efficiency=seconds[1] / time / ranks,
            core_hours=ranks * time / 3600,
            idle_ranks=ranks - model.work.grid(ranks, model.dedicated).size,
        )
        for ranks, time in sorted((seconds | idle).items())
    ]

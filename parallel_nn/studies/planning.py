"""Advice on rank counts for a described cluster, from a study's constants. Everything here is a prediction."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from parallel_nn.errors import InputError
from parallel_nn.settings.study import PlanSettings
from parallel_nn.storage.studies import Record
from parallel_nn.studies import optimum
from parallel_nn.studies.constants import ASSUMED, Wire
from parallel_nn.studies.cost_model import CostModel
from parallel_nn.studies.limits import diagnosis, resized
from parallel_nn.studies.results import Results, Series


@dataclass(frozen=True)
class Cluster:
    max_ranks: int
    cores_per_node: int
    network: Wire

    def curve(self, model: CostModel) -> dict[int, float]:
        return optimum.curve(model, self.max_ranks, self.cores_per_node)


def plan(path: Path, settings: PlanSettings) -> Record:
    """The whole training's time over rank counts, for whichever of the study's series is predicted to be fastest."""
    results = Results.read(path)
    network, sources = _network(results, settings)
    cluster = Cluster(settings.max_ranks, settings.cores_per_node or results.cores_per_node(), network)
    models = {series: model for series in results.series() if (model := _whole(results, series, cluster, settings))}
    if not models:
        raise InputError(f"The study in {path} has no finished calibration. Run its command again to go on.")
    names, curves = results.names(), {series: cluster.curve(model) for series, model in models.items()}
    best = min(curves, key=lambda series: min(curves[series].values()))
    model, seconds = models[best], curves[best]
    fastest = optimum.fastest(seconds)
    return {
        "prediction": True,
        "model": results.subject["model"],
        "series": names[best],
        **best.to_json(),
        "lanes": model.work.lanes,
        "batch": model.work.batch,
        "steps": model.steps,
        "optimal_ranks": fastest,
        "optimal_at_least": fastest == cluster.max_ranks < model.work.most_ranks(model.dedicated),
        "efficient_ranks": optimum.largest_efficient(seconds),
        "closed_form_ranks": optimum.closed_form(model, cluster.cores_per_node),
        **diagnosis(model, best.cut.partition, seconds, cluster.max_ranks, cluster.cores_per_node),
        "cluster": {
            "max_ranks": cluster.max_ranks,
            "cores_per_node": cluster.cores_per_node,
            "latency_seconds": network.latency,
            "bytes_per_second": network.bandwidth,
            **sources,
        },
        "points": _points(model, seconds, cluster),
        "alternatives": [
            {"series": names[series], "optimal_ranks": optimum.fastest(curve), "seconds": min(curve.values())}
            for series, curve in curves.items()
            if series != best
        ],
    }


def _network(results: Results, settings: PlanSettings) -> tuple[Wire, Record]:
    """The link between nodes, and where each of its two figures comes from."""
    measured, (latency, bandwidth) = results.wire("between"), settings.network()
    known, source = measured or ASSUMED["between"], "measured" if measured else "assumed"
    sources = {
        "latency_source": source if latency is None else "given",
        "bandwidth_source": source if bandwidth is None else "given",
    }
    if latency is None and bandwidth is None:
        return known, sources
    return Wire.described(
        known.latency if latency is None else max(latency, 1e-9), bandwidth or known.bandwidth
    ), sources


def _whole(results: Results, series: Series, cluster: Cluster, settings: PlanSettings) -> CostModel | None:
    """The model of the series' largest problem, trained to its end, on the cluster."""
    case = max(results.series()[series], key=lambda case: case.size)
    if not (model := results.cost_model(series, case)):
        return None
    ended_early = model.steps < results.subject["steps"]
    steps = model.steps if ended_early else model.work.steps
    model = replace(model, steps=steps, hardware=replace(model.hardware, between=cluster.network))
    if settings.batch and not model.work.batch:
        raise InputError(f"The {results.subject['model']} model takes all patterns in each step. Leave out --batch.")
    model = resized(model, settings.batch, None if series.cut.partition == "neurons" else settings.lanes)
    if settings.lanes and settings.lanes > model.work.most_lanes:
        raise InputError(f"--lanes {settings.lanes} is more than the {model.work.most_lanes} patterns of a step.")
    return model


def _points(model: CostModel, seconds: dict[int, float], cluster: Cluster) -> list[Record]:
    """The curve, and beyond it some counts that would leave ranks idle, to show what they would cost."""
    doublings = {*(2**power for power in range(cluster.max_ranks.bit_length())), cluster.max_ranks}
    idle = {ranks: model.seconds_on(ranks, cluster.cores_per_node) for ranks in doublings - set(seconds)}
    return [
        {
            "ranks": ranks,
            "nodes": math.ceil(ranks / cluster.cores_per_node),
            "seconds": time,
            "speedup": seconds[1] / time,
            "efficiency": seconds[1] / time / ranks,
            "core_hours": ranks * time / 3600,
            "idle_ranks": ranks - model.work.grid(ranks, model.dedicated).size,
        }
        for ranks, time in sorted((seconds | idle).items())
    ]

"""From a study's measurements to its figures."""

import shlex
import statistics
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Wire
from parallel_nn.studies.analysis import figures, intervals, targets, verdict
from parallel_nn.studies.analysis.candidates import routes_for
from parallel_nn.studies.analysis.figures import OptimalRanks, Point, SeriesFigures, Summary
from parallel_nn.studies.analysis.intervals import Estimate
from parallel_nn.studies.analysis.results import Results, Series
from parallel_nn.studies.cases import Case, Cut


def summarise(path: Path) -> Summary:
    results = Results.read(path)
    names, points, all_series, choices = results.names(), [], [], []
    for series, cases in results.series().items():
        own = [_point(results, series, names[series], case) for case in cases]
        all_series.append(_series_figures(results, series, own))
        choices += targets.measured_choices(results, series, own)
        points += own
    target = targets.figures(results, choices)
    points, warnings = verdict.checked(points, target)
    best = _best_series(all_series, target)
    cut = next(series.cut for series, name in names.items() if name == best.name)
    fastest, subject = _fastest_sequential(results, cut), results.subject
    own = [point for point in points if point.series == best.name]
    return Summary(
        model=subject.model,
        data=subject.data,
        problem=subject.problem,
        phase=subject.phase,
        recommendation=verdict.recommendation(own, best, target, several_series=len(all_series) > 1),
        target=target,
        warnings=warnings,
        scaling="weak" if subject.weak else "strong",
        steps=own[0].steps,
        sequential_seconds=best.sequential_seconds,
        fastest_sequential=figures.FastestSequential(
            fastest.cut.partition, fastest.cut.lanes, fastest.cut.blocks, statistics.median(results.seconds(fastest))
        ),
        identical_weights=all(_is_identical(results, case) for case in results.launches),
        best_series=best.name,
        optimal_ranks=best.optimal_ranks,
        confidence=intervals.LEVEL if any(point.seconds_interval for point in points) else None,
        points=points,
        series=all_series,
        constants=figures.Constants(_link(results.within()), _link(results.between()), _compute_constants(results)),
        environment=_environment(results),
        settings=results.runs(Case(cut))[0].settings if cut.batch else subject.settings,
    )


def _best_series(all_series: Sequence[SeriesFigures], target: figures.TargetFigures | None) -> SeriesFigures:
    """The soonest at the target. Without that, only the series of the first batch compare."""
    if target and target.soonest:
        return next(each for each in all_series if each.name == target.soonest.series)
    return min((each for each in all_series if each.batch == all_series[0].batch), key=lambda each: each.best_seconds)


def _point(results: Results, series: Series, name: str, case: Case) -> Point:
    runs, ranks = results.runs(case), case.ranks
    typical = sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
    seconds = intervals.median(results.seconds(case))
    speedup = _speedup(results, Case(case.cut), case)
    over_fastest = _speedup(results, _fastest_sequential(results, case.cut), case)
    efficiency = speedup.through(lambda value: value / ranks)
    fraction = intervals.scaled_serial_fraction if results.subject.weak else intervals.serial_fraction
    serial = speedup.through(partial(fraction, ranks=ranks)) if ranks > 1 else None
    predicted = _prediction(results, series, case)
    computing = [timing.compute for timing in typical.timings]
    elapsed = max(timing.compute + timing.communication + timing.waiting for timing in typical.timings)
    return Point(
        case.cut.partition,
        case.cut.lanes,
        case.cut.blocks,
        typical.workload.batch,
        results.route(series, case),
        series.dedicated_master,
        series=name,
        ranks=ranks,
        labels=results.labels(case),
        seconds=seconds.value,
        seconds_interval=seconds.interval,
        speedup=speedup.value,
        speedup_interval=speedup.interval,
        efficiency=efficiency.value,
        efficiency_interval=efficiency.interval,
        serial_fraction=serial.value if serial else None,
        serial_fraction_interval=serial.interval if serial else None,
        speedup_over_fastest=over_fastest.value,
        speedup_over_fastest_interval=over_fastest.interval,
        predicted_seconds=predicted.seconds,
        predicted_speedup=predicted.speedup,
        prediction_error=results.prediction_error(series, case),
        load_balance=statistics.mean(computing) / max(computing),
        communication_efficiency=max(computing) / elapsed,
        startup_seconds=results.startup_seconds(case),
        identical_weights=_is_identical(results, case),
        weights_sha256=typical.weights_sha256,
        patterns=typical.workload.patterns,
        steps=typical.steps,
        repeats=len(runs),
        repetitions=typical.repetitions,
        all_seconds=results.seconds(case),
        per_rank=[
            figures.RankFigures(**asdict(timing), rank=rank, binding=typical.place.binding[rank])
            for rank, timing in enumerate(typical.timings)
        ],
    )


def _speedup(results: Results, baseline: Case, case: Case) -> Estimate:
    """In weak scaling this is the scaled speed-up, p T(1) / T(p), since p ranks do p times the work."""
    if baseline == case:
        return Estimate(1.0, None)
    ratio = intervals.ratio(results.seconds(baseline), results.seconds(case))
    return ratio.through(lambda value: value * _growth(results, case))


def _growth(results: Results, case: Case) -> float:
    """How many times the sequential run's work a point does. A larger problem may take more steps, or fewer."""
    run, first = results.runs(case)[0], results.runs(Case(case.cut))[0]
    return case.size * run.steps / first.steps if run.workload.batch else case.size


def _fastest_sequential(results: Results, cut: Cut) -> Case:
    """Of those with this cut's batch."""
    sequential = (case for case in results.launches if case == Case(case.cut) and case.cut.batch == cut.batch)
    return min(sequential, key=lambda case: statistics.median(results.seconds(case)))


def _is_identical(results: Results, case: Case) -> bool:
    return len({run.weights_sha256 for run in results.runs(case) + results.runs(case.sequential)}) == 1


class _Prediction(NamedTuple):
    seconds: float | None = None
    speedup: float | None = None


def _prediction(results: Results, series: Series, case: Case) -> _Prediction:
    model, sequential = (results.cost_model(series, each) for each in (case, Case(case.cut)))
    if not model or not sequential:
        return _Prediction()
    seconds = model.seconds(results.runs(case)[0].place.hosts)
    speedup = _growth(results, case) * sequential.seconds([0]) / seconds
    return _Prediction(seconds, speedup)


def _series_figures(results: Results, series: Series, points: Sequence[Point]) -> SeriesFigures:
    """The count of the highest speed-up among the points without a label, and the model's view beyond them."""
    eligible = [point for point in points if not point.labels]
    best, edge = max(eligible, key=lambda point: point.speedup), eligible[-1]
    found = OptimalRanks(best.ranks, best is edge)
    if model := results.cost_model(series, Case(series.cut)):
        predicted = max(eligible, key=lambda point: point.predicted_speedup or 0.0)
        found = replace(found, predicted=predicted.ranks, predicted_at_least=predicted is edge)
    if model and not results.subject.weak:
        most = model.work.most_ranks(model.dedicated)
        node = results.cores_per_node() if results.between() else most
        routes = routes_for(results, series, series.reduce)
        curves = {route: optimum.search(replace(model, strategy=route), most, node) for route in routes}
        route = min(curves, key=lambda route: min(curves[route].values()))
        model, searched = replace(model, strategy=route), optimum.fastest(curves[route])
        found = replace(found, with_enough_cores=searched, closed_form=optimum.closed_form(model, node))
    return SeriesFigures(
        series.cut.partition,
        series.cut.lanes,
        series.cut.blocks,
        points[0].batch,
        series.reduce,
        series.dedicated_master,
        name=points[0].series,
        sequential_seconds=points[0].seconds,
        best_seconds=points[0].seconds / best.speedup,
        optimal_ranks=found,
    )


def _link(wire: Wire | None) -> figures.LinkConstants | None:
    return figures.LinkConstants(wire.latency, wire.bandwidth) if wire else None


def _compute_constants(results: Results) -> dict[str, figures.ComputeConstants]:
    found = {}
    for series, name in results.names().items():
        if model := results.cost_model(series, Case(series.cut)):
            work, compute = model.work, model.hardware.compute
            flops = work.flops(model.steps, work.lanes, work.parts)
            found[name] = figures.ComputeConstants(
                step_flops=flops,
                flops_per_second=flops / compute.partial(flops),
                update_seconds=compute.update(work.cost.update_flops),
                merge_seconds=compute.merge(work.cost.partial_bytes),
                partial_bytes=work.cost.partial_bytes,
                crowding=compute.crowding,
            )
    return found


def _environment(results: Results) -> figures.Environment:
    launches = sorted((each for group in results.launches.values() for each in group), key=lambda each: each.case.ranks)
    places, largest = [launch.measured.place for launch in launches], launches[-1]
    return figures.Environment(
        hosts={name: host for place in places for name, host in place.hardware.items()},
        mpi=sorted({place.mpi for place in places if place.mpi}),
        launcher=shlex.join(largest.launcher),
        versions=largest.measured.versions,
        began=min(launch.finished for launch in launches),
        ended=max(launch.finished for launch in launches),
        commands=list(dict.fromkeys(launch.command for launch in launches if launch.command)),
    )

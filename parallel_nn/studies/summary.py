"""From a study's measurements to its figures: the object that --json prints and that every report shows."""

import shlex
import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from parallel_nn.storage.studies import Record
from parallel_nn.studies import intervals, optimum
from parallel_nn.studies.cases import Case
from parallel_nn.studies.intervals import Estimate
from parallel_nn.studies.results import Results, Series


def summarise(path: Path) -> Record:
    results = Results.read(path)
    names, points, series = results.names(), [], []
    for each, cases in results.series().items():
        own = [{"series": names[each], **each.to_json(), **_point(results, each, case)} for case in cases]
        series.append({"name": names[each], **each.to_json(), **_optimum(results, each, cases, own)})
        points += own
    best = min(series, key=lambda each: each["best_seconds"])
    fastest = _fastest_sequential(results)
    return {
        "model": results.subject["model"],
        "data": results.subject["data"],
        "scaling": "weak" if results.subject["weak"] else "strong",
        "steps": points[0]["steps"],
        "sequential_seconds": best["sequential_seconds"],
        "fastest_sequential": {**fastest.cut._asdict(), "seconds": statistics.median(_seconds(results, fastest))},
        "identical_weights": all(_is_identical(results, case) for case in results.runs),
        "best_series": best["name"],
        "optimal_ranks": best["optimal_ranks"],
        "confidence": intervals.LEVEL,
        "points": points,
        "series": series,
        "constants": _constants(results),
        "environment": _environment(results),
        "settings": results.subject["settings"],
    }


def _point(results: Results, series: Series, case: Case) -> Record:
    runs, seconds, ranks = results.runs[case], _seconds(results, case), case.ranks
    typical = sorted(runs, key=lambda run: run["seconds"])[(len(runs) - 1) // 2]
    speedup = _speedup(results, Case(case.cut), case)
    fraction = intervals.scaled_serial_fraction if results.subject["weak"] else intervals.serial_fraction
    estimates = {
        "seconds": intervals.median(seconds),
        "speedup": speedup,
        "efficiency": speedup.through(lambda value: value / ranks),
        "serial_fraction": speedup.through(partial(fraction, ranks=ranks)) if ranks > 1 else None,
        "speedup_over_fastest": _speedup(results, _fastest_sequential(results), case),
    }
    point: Record = {"ranks": ranks, "labels": results.labels(case)}
    for name, estimate in estimates.items():
        point[name], point[f"{name}_interval"] = estimate or (None, None)
    return {
        **point,
        **_prediction(results, series, case),
        **_balance(typical),
        "startup_seconds": statistics.median(run["startup_seconds"] for run in runs),
        "identical_weights": _is_identical(results, case),
        "weights_sha256": typical["weights_sha256"],
        "patterns": typical["workload"]["patterns"],
        "steps": typical["steps"],
        "repeats": len(runs),
        "all_seconds": seconds,
        "per_rank": [
            {"rank": rank, **timing, "binding": typical["place"]["binding"][rank]}
            for rank, timing in enumerate(typical["timings"])
        ],
    }


def _seconds(results: Results, case: Case) -> list[float]:
    return [run["seconds"] for run in results.runs[case]]


def _speedup(results: Results, baseline: Case, case: Case) -> Estimate:
    """In weak scaling this is the scaled speed-up, p T(1) / T(p), since p ranks do p times the work."""
    if baseline == case:
        return Estimate(1.0, None)
    ratio = intervals.ratio(_seconds(results, baseline), _seconds(results, case))
    return ratio.through(lambda value: value * _growth(results, case))


def _growth(results: Results, case: Case) -> float:
    """How many times the sequential run's work a point does. A larger problem may take more steps, or fewer."""
    run, first = results.runs[case][0], results.runs[Case(case.cut)][0]
    return case.size * run["steps"] / first["steps"] if results.workload(case).batch else case.size


def _fastest_sequential(results: Results) -> Case:
    sequential = (case for case in results.runs if case == Case(case.cut))
    return min(sequential, key=lambda case: statistics.median(_seconds(results, case)))


def _is_identical(results: Results, case: Case) -> bool:
    runs = [*results.runs[case], *results.runs.get(case.sequential, [])]
    return len({run["weights_sha256"] for run in runs}) == 1


def _prediction(results: Results, series: Series, case: Case) -> Record:
    model, sequential = (results.cost_model(series, each) for each in (case, Case(case.cut)))
    if not model or not sequential:
        return dict.fromkeys(("predicted_seconds", "predicted_speedup", "prediction_error"))
    seconds = model.seconds(results.runs[case][0]["place"]["hosts"])
    error = seconds / statistics.median(_seconds(results, case)) - 1
    return {
        "predicted_seconds": seconds,
        "predicted_speedup": _growth(results, case) * sequential.seconds([0]) / seconds,
        "prediction_error": None if "oversubscribed" in results.labels(case) else error,
    }


def _balance(run: Record) -> Record:
    """Load balance is mean compute over the most; communication efficiency is the most compute over the time."""
    computing = [timing["compute"] for timing in run["timings"]]
    elapsed = max(timing["compute"] + timing["communication"] + timing["waiting"] for timing in run["timings"])
    return {
        "load_balance": statistics.mean(computing) / max(computing),
        "communication_efficiency": max(computing) / elapsed,
    }


def _optimum(results: Results, series: Series, cases: Sequence[Case], points: Sequence[Record]) -> Record:
    """The count of the highest speed-up among the points without a label, and the model's view beyond them."""
    valid = {point["ranks"]: point for point in points if not point["labels"]}
    measured = max(valid, key=lambda ranks: valid[ranks]["speedup"])
    found: Record = {"measured": measured, "measured_at_least": measured == max(valid)}
    found |= dict.fromkeys(("predicted", "predicted_at_least", "with_enough_cores", "closed_form"))
    if model := results.cost_model(series, cases[0]):
        predicted = max(valid, key=lambda ranks: valid[ranks]["predicted_speedup"])
        found |= {"predicted": predicted, "predicted_at_least": predicted == max(valid)}
    if model and not results.subject["weak"]:
        most = model.work.most_ranks(model.dedicated)
        node = results.cores_per_node() if results.wire("between") else most
        searched = optimum.fastest(optimum.curve(model, most, node))
        found |= {"with_enough_cores": searched, "closed_form": optimum.closed_form(model, node)}
    best = points[0]["seconds"] / valid[measured]["speedup"]
    return {"sequential_seconds": points[0]["seconds"], "best_seconds": best, "optimal_ranks": found}


def _constants(results: Results) -> Record:
    found: Record = {}
    for name in ("within", "between"):
        if wire := results.wire(name):
            found[f"{name}_nodes"] = {"latency_seconds": wire.latency, "bytes_per_second": wire.bandwidth}
    for series, name in results.names().items():
        if model := results.cost_model(series, Case(series.cut)):
            work, compute = model.work, model.hardware.compute
            flops = work.flops(model.steps, work.lanes, work.parts)
            found.setdefault("compute", {})[name] = {
                "step_flops": flops,
                "flops_per_second": flops / compute.partial(flops),
                "update_seconds": compute.update(work.cost.update_flops),
                "merge_seconds": compute.merge(work.cost.partial_bytes),
                "partial_bytes": work.cost.partial_bytes,
                "crowding": compute.crowding,
            }
    return found


def _environment(results: Results) -> Record:
    runs = sorted((run for group in results.runs.values() for run in group), key=lambda run: len(run["timings"]))
    stamps = sorted(run["finished"] for run in runs)
    return {
        "hosts": {host: facts for run in runs for host, facts in run["place"]["hardware"].items()},
        "mpi": sorted({run["place"]["mpi"] for run in runs} - {None}),
        "launcher": shlex.join(runs[-1]["launcher"]),
        "versions": runs[-1]["versions"],
        "began": stamps[0],
        "ended": stamps[-1],
    }

"""What a study's points say: one recommendation with its reason, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from parallel_nn.errors import flag
from parallel_nn.studies.analysis.figures import Point, Recommendation, SeriesFigures, TargetFigures

NOISY = 1.5
"""The ratio of an interval's ends from which a time says little."""
SUPERLINEAR = 1.2
"""An efficiency above this is more likely a disturbed sequential run than a gain from the caches."""
NOTABLE_SHARE = 0.1
_NO_INTERVALS: dict[str, Any] = {each.name: None for each in fields(Point) if each.name.endswith("_interval")}


def checked(points: list[Point], target: TargetFigures | None) -> tuple[list[Point], list[str]]:
    """The points, without their intervals if those cannot be believed, and the warnings."""
    warnings, most = [], max(points, key=lambda point: point.efficiency)
    if single := sum(point.repeats == 1 for point in points):
        which = "Each point was" if single == len(points) else f"{single} of {len(points)} points were"
        warnings.append(f"{which} timed only once, which says nothing of the noise. Give more {flag('repeats')}.")
    if most.efficiency > SUPERLINEAR:
        warnings.append(
            f"An efficiency of {most.efficiency:.0%} on {most.ranks} ranks is far above 100%. Either the sequential "
            "runs were disturbed, or only a rank's share fits the cache. Repeat the study on a quiet machine."
        )
        points = [replace(point, **_NO_INTERVALS) for point in points]
    intervals = [point.seconds_interval for point in points if not point.labels]
    if any(high > NOISY * low for low, high in filter(None, intervals)):
        more = f"More {flag('repeats')}, more {flag('steps')}"
        warnings.append(f"Some intervals are wide. {more} or a quieter machine would narrow them.")
    for each in target.batches if target else ():
        if target and not each.epochs:
            best = max(trial.accuracy for trial in each.trials)
            tried = f"in up to {each.trials[-1].epochs} epochs; its best was {best:.1%}"
            warnings.append(f"Batch {each.batch} did not reach {target.accuracy:.1%} {tried}.")
    return points, warnings


def recommendation(
    points: Sequence[Point], series: SeriesFigures, target: TargetFigures | None, several_series: bool
) -> Recommendation:
    """`points` are those of the best series."""
    best = next(point for point in points if point.ranks == series.optimal_ranks.measured)
    advice = f"Use {best.ranks} ranks" if best.ranks > 1 else "Use one rank"
    if best.ranks > 1 and best.partition in ("patterns", "grid"):
        advice += f" on the {best.reduce} route"
    reason = _reason(best, points, series)
    if target and target.soonest and target.sequential:
        advice += f", with batch {best.batch} for {target.soonest.epochs} epoch{'s' * (target.soonest.epochs > 1)}"
        times = f"{target.soonest.seconds:.3g} s, against {target.sequential.seconds:.3g} s for the best sequential run"
        reason = f"Of all that were timed, this reaches {target.accuracy:.1%} soonest: in {times}. {reason}"
    elif several_series:
        advice += f" ({series.name})"
    return Recommendation(
        series=series.name,
        ranks=best.ranks,
        reduce=best.reduce,
        speedup=best.speedup,
        speedup_interval=best.speedup_interval,
        efficiency=best.efficiency,
        advice=f"{advice}.",
        reason=reason,
    )


def _reason(best: Point, points: Sequence[Point], series: SeriesFigures) -> str:
    if beyond := [point for point in points if point.ranks > best.ranks and not point.labels]:
        following = beyond[0]
        gain = f"a speed-up of {following.speedup:.2f} against {best.speedup:.2f}"
        lost, interval = 1 - following.communication_efficiency, following.speedup_interval
        reason = f"More were no faster: {following.ranks} ranks gave {gain}."
        if lost > NOTABLE_SHARE:
            reason += f" Even their busiest spent {lost:.0%} of the time on messages and waiting."
        return reason + " The difference is within the noise." * bool(interval and interval[1] > best.speedup)
    edge = "No larger count was timed with a core and work for every rank"
    predicted = series.optimal_ranks.with_enough_cores
    if predicted and predicted > best.ranks:
        return f"{edge}. The cost model predicts that more would be faster, up to {predicted}."
    return f"{edge}, and the cost model predicts no gain from more." if predicted else f"{edge}, so more may be faster."

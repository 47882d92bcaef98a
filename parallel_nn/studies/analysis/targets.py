"""The batch and the ranks that reach a target accuracy soonest, and cheapest."""

from collections.abc import Sequence

from parallel_nn.studies.analysis.candidates import Recipe
from parallel_nn.studies.analysis.figures import BatchFigures, Choice, Point, TargetFigures
from parallel_nn.studies.analysis.results import Results, Series
from parallel_nn.studies.cases import Case, Cut


def choice(recipe: Recipe, name: str, ranks: int, route: str, seconds: float) -> Choice:
    trial, work = recipe.trial, recipe.results.workload(Case(recipe.series.cut))
    assert trial and work.batch
    return Choice(
        series=name,
        batch=work.batch,
        ranks=ranks,
        reduce=route,
        epochs=trial.epochs,
        steps=trial.steps,
        accuracy=trial.accuracy,
        seconds=seconds,
        core_hours=ranks * seconds / 3600,
        options=recipe.options(ranks, route),
    )


def measured_choices(results: Results, series: Series, points: Sequence[Point]) -> list[Choice]:
    """Each point's measured time for a pattern, times the patterns that the target takes."""
    recipe, work = Recipe.to_target(results, series), results.workload(Case(series.cut))
    if not recipe or not recipe.trial:
        return []
    needed, timed = (steps * work.step_patterns(steps) for steps in (recipe.trial.steps, points[0].steps))
    eligible = (point for point in points if not point.labels)
    return [choice(recipe, each.series, each.ranks, each.reduce, each.seconds * needed / timed) for each in eligible]


def figures(results: Results, choices: Sequence[Choice]) -> TargetFigures | None:
    if not results.searches:
        return None
    return TargetFigures(
        accuracy=next(iter(results.searches.values())).accuracy,
        batches=[_batch(results, cut) for cut in results.searches],
        soonest=min(choices, key=lambda each: each.seconds, default=None),
        cheapest=min(choices, key=lambda each: each.core_hours, default=None),
        sequential=min((each for each in choices if each.ranks == 1), key=lambda each: each.seconds, default=None),
    )


def _batch(results: Results, cut: Cut) -> BatchFigures:
    search = results.searches[cut]
    shortest = search.shortest
    return BatchFigures(
        batch=results.workload(Case(cut)).most_lanes,
        lanes=cut.lanes,
        trials=search.trials,
        epochs=shortest.epochs if shortest else None,
        steps=shortest.steps if shortest else None,
        accuracy=shortest.accuracy if shortest else None,
    )

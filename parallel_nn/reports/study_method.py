"""A study's method, as a paragraph that a paper could use."""

from collections.abc import Iterable, Sequence

from parallel_nn.settings.study import RECALL_NOISE
from parallel_nn.studies.analysis.figures import Summary
from parallel_nn.studies.cases import Cut

DESCRIBING = ("hidden", "cell", "rule", "optimizer", "precision", "covariance", "prototypes")
"""The settings that say most about a model's work. The page lists all."""


def paragraph(summary: Summary) -> str:
    parts = (_subject, _work, _ranks, _machine, _procedure, _statistics, _target)
    return " ".join(filter(None, (part(summary) for part in parts)))


def _subject(summary: Summary) -> str:
    problem, settings = summary.problem, summary.settings
    named = [f"{name} {_text(settings[name])}" for name in DESCRIBING if settings.get(name)]
    model = f"the {summary.model} model" + (f" ({', '.join(named)})" if named else "")
    data = f"{problem.patterns if problem else summary.points[-1].patterns:,} patterns"
    if problem:
        data += f" of shape {' x '.join(map(str, problem.shape))}"
        data += f" in {problem.classes} classes" * bool(problem.classes)
    return (
        f"We measured the {summary.scaling} scaling of {model} on {data}{f' from {summary.data}' * bool(summary.data)}."
    )


def _work(summary: Summary) -> str:
    if summary.phase == "recall":
        probes = f"{summary.points[0].patterns:,} probes: stored patterns with {RECALL_NOISE:.0%} of the pixels flipped"
        return f"Each run recalled {probes}."
    runs = (
        f"{point.steps:,} step{'s' * (point.steps > 1)}" + f" at batch {point.batch}" * bool(point.batch)
        for point in summary.points
        if point.ranks == 1
    )
    growth = ", and the patterns and the batch grew with the ranks" * (summary.scaling == "weak")
    return f"Each run {'stored them in' if summary.phase == 'store' else 'trained for'} {_listed(runs, 'or')}{growth}."


def _ranks(summary: Summary) -> str:
    parallel = [point for point in summary.points if point.ranks > 1]
    if not parallel:
        return "Only the sequential run was timed."
    counts = _listed(map(str, sorted({point.ranks for point in parallel})))
    compared = f"A sequential run without MPI was compared with {counts} ranks"
    if summary.phase == "recall":
        return f"{compared}, which shared out the probes; the memory and the results travelled along a tree."
    cuts = (f"{each.partition} ({Cut(each.partition, each.lanes, each.blocks).describe()})" for each in summary.series)
    taken = {
        point.reduce: sorted({each.ranks for each in parallel if each.reduce == point.reduce}) for point in parallel
    }
    routes = [
        f"the {route} route" + f" on {_listed(map(str, on))} ranks" * (len(taken) > 1) for route, on in taken.items()
    ]
    return (
        f"{compared}, partitioned by {_listed(cuts, 'or')}. Partial results were summed by {'; and by '.join(routes)}."
    )


def _machine(summary: Summary) -> str:
    environment = summary.environment
    hosts = environment.hosts.values()
    kinds = _listed(f"{host.processor}, {host.cores} usable cores{' each' * (len(hosts) > 1)}" for host in hosts)
    versions = [f"{name} {environment.versions[name]}" for name in ("parallel_nn",) if name in environment.versions]
    software = _listed([*versions, *environment.mpi])
    where = f"{len(hosts)} host{'s' * (len(hosts) > 1)} ({kinds})"
    return f"The runs took place on {where}, with one thread a rank{f', using {software}' * bool(software)}."


def _procedure(summary: Summary) -> str:
    fewest, most = (extreme(point.repeats for point in summary.points) for extreme in (min, max))
    times = "once" if most == 1 else f"{most} times" if fewest == most else f"{fewest} to {most} times"
    order = ", in rounds whose order was reversed each time" * (most > 1)
    untimed = "A chunk of probes on each rank" if summary.phase == "recall" else "A tenth of the steps, at least three,"
    repeated = " Trainings under 0.1 s were repeated within their launch, and the median taken."
    return (
        f"After a warm-up launch, each point was timed {times}{order}, each in a launch of its own. "
        f"{untimed} ran untimed first, and start-up is not included."
        + repeated
        * any(point.repetitions > 1 for point in summary.points)
    )


def _statistics(summary: Summary) -> str:
    if not summary.confidence:
        return "Times are medians, and no intervals are given."
    return (
        f"Times are medians, with {summary.confidence:.0%} Student intervals on their logarithms, widened by "
        "sqrt(pi / 2) for a median; speed-ups take Welch's degrees of freedom."
    )


def _target(summary: Summary) -> str:
    if not summary.target:
        return ""
    return (
        f"For each batch, the shortest whole training that reached a test accuracy of {summary.target.accuracy:.1%} "
        "was found for one seed by doubling and then bisecting the epochs. Its time is scaled from the timed steps."
    )


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, Sequence) and not isinstance(value, str) else str(value)


def _listed(words: Iterable[str], last: str = "and") -> str:
    """As in "a, b and c", with each word once."""
    every = list(dict.fromkeys(words))
    return f" {last} ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))

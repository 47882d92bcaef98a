"""parallel-nn plan FOLDER"""

from __future__ import annotations

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import options, study
from parallel_nn.cli.console import Console, cell
from parallel_nn.settings.study import PlanSettings

if TYPE_CHECKING:
    from parallel_nn.studies.analysis.planning import Advice


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="A study's folder.")
    options.add_settings(parser, PlanSettings, "the cluster and the run")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    settings = PlanSettings.pick(vars(arguments))

    from parallel_nn.studies.analysis.planning import plan

    found = plan(arguments.folder, settings)
    cluster = found.cluster
    work = f"the recall of {found.patterns:,} probes" if found.recall_options else f"the whole {found.model} training"
    size = "" if found.recall_options else f", {found.steps:,} step{'s' * (found.steps > 1)}"
    console.say(f"PREDICTED, not measured: {work} ({found.series}, {found.reduce} route{size}), without start-up.")
    console.say(
        f"Nodes have {cluster.cores_per_node} cores like the study's. Between them: "
        f"{cell(cluster.latency_seconds * 1e6)} us ({cluster.latency_source}), "
        f"{cell(cluster.bytes_per_second * 8e-9)} Gbit/s ({cluster.bandwidth_source})."
    )
    console.say()
    header = ["ranks", "nodes", "predicted seconds", "range", "speed-up", "efficiency", "core-hours", "note"]
    rows = _rows(found)
    console.table(header, rows)
    if len(rows) < len(found.points):
        console.say(f"These are {len(rows)} of {len(found.points)} counts; --json gives all.")
    console.say()
    fastest = "at least " * found.optimal_at_least + str(found.optimal_ranks)
    console.say(f"Predicted fastest count: {fastest} (closed form {found.closed_form_ranks:.1f}).")
    console.say(f"Predicted largest count that stays 80% efficient: {found.efficient_ranks}.")
    console.say(f"Limit: {found.advice}")
    others = [(each.setting, each.seconds, each.optimal_ranks) for each in found.remedies]
    others += [
        (f"{each.series} on the {each.reduce} route", each.seconds, each.optimal_ranks) for each in found.alternatives
    ]
    for change, seconds, ranks in others:
        console.say(f"Predicted with {change}: {cell(seconds)} s, fastest on {ranks}.")
    if found.target:
        study.show_target(found.target, console)
    console.say(f"Start-up adds about {found.startup_seconds:.1f} s, as in the study; more ranks take longer to start.")
    console.say(f"Options for train: {shlex.join(found.options)}")
    nodes = -(-found.optimal_ranks // cluster.cores_per_node)
    console.say(f"Options for sbatch: --nodes {nodes} --ntasks {found.optimal_ranks}")
    if found.recall_options:
        console.say(f"Options for recall: {shlex.join(found.recall_options)}")
    console.note(*found.warnings)
    return asdict(found)


def _rows(found: Advice) -> list[list[Any]]:
    """The powers of two, the recommended counts, and only the first and the last of the counts beyond all use."""
    marks = {"fastest": found.optimal_ranks, "80% efficient": found.efficient_ranks}
    points, rows = found.points, []
    most = max(point.ranks for point in points if not point.idle_ranks)
    for point in points:
        ranks, idle = point.ranks, point.idle_ranks
        notes = [name for name, marked in marks.items() if marked == ranks]
        if notes or point is points[-1] or (ranks.bit_count() == 1 and ranks <= 2 * most):
            between = " to ".join(f"{end:.3g}" if end < 1e3 else f"{end:,.0f}" for end in point.seconds_range)
            figures = point.seconds, between, f"{point.speedup:.2f}", f"{point.efficiency:.0%}", point.core_hours
            rows.append([ranks, point.nodes, *figures, f"{idle} idle" if idle else ", ".join(notes)])
    return rows

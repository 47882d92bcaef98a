"""The master-slave paper's study: time, speed-up and the optimal number of ranks, analytical beside measured.

python -m experiments.paper.run VEHICLES [--options="--ranks 2,4,8 --launcher srun"]
"""

import argparse
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments.results import arguments_with_out, command, table
from parallel_nn.reports.study_tables import measured, predicted
from parallel_nn.studies.analysis.figures import OptimalRanks

PLAIN = "--optimizer adam --precision float32 --no-bidirectional --no-augment"
"""One network for all partitions: blocks of neurons cannot take the default optimiser, or two directions."""
COMMON = f"--size 400x200 --train-per-class 23 --batch 115 --steps 24 --repeats 3 --reduce tree {PLAIN}"
"""Each step takes all 115 training images. The tree is the paper's scheme."""
STUDIES = {
    "rows, BPTT": "--feed rows --rule bptt",
    "rows, Elman's rule": "--feed rows --rule elman",
    "whole image": "--feed whole",
}
NETWORKS = ["--hidden 64 --partition patterns,neurons,grid", "--hidden 64,64 --partition layers"]
"""A pipeline needs a second layer."""
ETHERNET = "--cores-per-node 1 --latency 50us --bandwidth 1Gbit --reduce tree"


def studies(data: Path, names: list[str], networks: list[str], further: list[str]) -> Iterator[tuple[str, dict, dict]]:
    """Each study's name, its result, and its plan for single processors on Ethernet."""
    for name in names:
        for network in networks:
            options = f"{COMMON} {STUDIES[name]} {network}".split()
            # Not under /tmp, which the other hosts of a launcher do not see.
            with tempfile.TemporaryDirectory(dir=".") as folder:
                study = command("study", "elman", data, *options, *further, "--out", folder)
                assert study["identical_weights"]
                yield name, study, command("plan", folder, *ETHERNET.split())


def times(name: str, study: dict) -> Iterator[list]:
    for point in study["points"]:
        seconds = (f"{1e3 * point[key] / point['steps']:.2f}" for key in ("seconds", "predicted_seconds"))
        speedups = (f"{point[key]:.2f}" for key in ("speedup", "predicted_speedup", "speedup_over_fastest"))
        yield [name, point["series"], " ".join([str(point["ranks"]), *point["labels"]]), *seconds, *speedups]


def optima(name: str, study: dict, plan: dict) -> Iterator[list]:
    planned = {each["series"]: each["optimal_ranks"] for each in [plan, *plan["alternatives"]]}
    for series in study["series"]:
        found, cut = OptimalRanks(**series["optimal_ranks"]), f"{series['lanes']} x {series['blocks'] or 1}"
        beyond = found.with_enough_cores, f"{found.closed_form:.1f}", planned[series["name"]]
        yield [name, series["name"], cut, measured(found), predicted(found), *beyond]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("vehicles", type=Path)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--no-pipeline", action="store_true", help="Leave out the network of two layers.")
    parser.add_argument("--options", default="", help="Further options of `study`, in one quoted string.")
    arguments = arguments_with_out(parser, __file__)
    networks = NETWORKS[:1] if arguments.no_pipeline else NETWORKS
    found = list(studies(arguments.vehicles, arguments.studies, networks, shlex.split(arguments.options)))
    hosts = found[0][1]["environment"]["hosts"].values()
    timing = ["ms a step", "analytical", "speed-up", "analytical", "over the fastest sequential"]
    counts = ["lanes x blocks", "measured", "analytical", "with enough cores", "closed form", "on Ethernet"]
    parts = [
        "# Result",
        f"Measured on {sum(host['cores'] for host in hosts)} cores ({next(iter(hosts))['processor']}). "
        f"The options are `{f'{COMMON} {arguments.options}'.strip()}`. "
        "Every run gave its sequential run's weights. `layers` has two layers of 64 units, and the others one.",
        "## Processing time and speed-up",
        table(["input", "partition", "ranks", *timing], (row for name, each, _ in found for row in times(name, each))),
        "## Optimal number of ranks",
        f"The last three columns are predictions, within these lanes and blocks. Ethernet is `plan {ETHERNET}`.",
        table(["input", "partition", *counts], (row for each in found for row in optima(*each))),
    ]
    (arguments.out / "result.md").write_text(text := "\n\n".join(parts) + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()

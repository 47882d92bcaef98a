"""Time every feature beside its fastest peer, and print Markdown tables. Each contestant may use the same two cores."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from experiments.benchmark.harness import Row

TOPICS = {
    "fashion": ("accuracy", "fashion_rows"),
    "ucr": ("accuracy", "ucr_rows"),
    "elman": ("elman", "rows"),
    "short": ("elman", "short_rows"),
    "gated": ("elman", "gated_rows"),
    "random": ("elman", "random_rows"),
    "variants": ("elman", "variant_rows"),
    "fallback": ("elman", "fallback_rows"),
    "peak": ("elman", "peak_rows"),
    "prediction": ("elman", "prediction_rows"),
    "startup": ("startup", "rows"),
    "memories": ("memories", "rows"),
    "classical": ("classical", "rows"),
    "rules": ("rules", "rows"),
    "loading": ("loading", "rows"),
    "sweep": ("sweep", "rows"),
}


def duration(seconds: float) -> str:
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1] or pair[1] < 1e-5)
    return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"{seconds / size:.0f} {unit}"


def line(row: Row) -> str:
    peer = min(row.peers, key=row.peers.__getitem__)
    times = [duration(row.ours), f"{peer}: {duration(row.peers[peer])}"] if peer else ["", ""]
    verdict = "" if row.target is None else f"{row.target:.3g}" + (" **missed**" if row.ratio < row.target else "")
    return "| " + " | ".join([row.case, *times, f"{row.ratio:.2f}", verdict, row.remark]) + " |"


parser = argparse.ArgumentParser(prog="python -m experiments.benchmark", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"Any of {', '.join(TOPICS)}. Default: all.")
parser.add_argument("--data", type=Path, help="A folder of public data sets; see experiments/README.md.")
arguments = parser.parse_args()
if unknown := set(arguments.topics) - set(TOPICS):
    parser.error(f"no such topic: {', '.join(unknown)}")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
for topic in arguments.topics or TOPICS:
    module, function = TOPICS[topic]
    print(f"\n### {topic}\n\n| Case | Ours | Fastest peer | Ratio | Target | Remark |\n|---|---|---|---|---|---|")
    for row in getattr(import_module(f"experiments.benchmark.{module}"), function)(arguments.data):
        print(line(row), flush=True)

"""The cost model against real reductions on 1 to 24 rate-limited hosts, with compute emulated by timed waits.

python -m experiments.network.run        as root, with iproute2 and MPICH
"""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from experiments.network import emulation
from experiments.results import arguments_with_out, hardware, table
from parallel_nn.cluster.launch.launcher import LaunchedJob
from parallel_nn.cluster.launch.mpiexec import LaunchCommand, local_launcher
from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import ASSUMED_WITHIN, Compute, Hardware, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.reports.study_plots import COLOURS
from parallel_nn.settings.study import StudySettings
from parallel_nn.studies.measure.tasks import calibrate

HOSTS = str(Path(__file__).resolve().parents[2] / "tests" / "testbed" / "hosts")
SERIES = [("gradient", route) for route in ("star", "tree", "sharded")]
SERIES += [("Hebbian sum", route) for route in ("tree", "sharded")]
SENDING_HOSTS = 16


@dataclass
class Scaling:
    """Seconds a step, by ranks."""

    name: str
    measured: dict[int, float]
    predicted: dict[int, float]
    most_sent: float
    """By any rank in a step on SENDING_HOSTS hosts, in partial results."""

    def row(self) -> list[str]:
        errors = [abs(self.predicted[ranks] / seconds - 1) for ranks, seconds in self.measured.items()]
        best, recommended = optimum.fastest(self.measured), optimum.fastest(self.predicted)
        loss = self.measured[recommended] / self.measured[best] - 1
        figures = f"{statistics.median(errors):.1%}", f"{max(errors):.1%}", best, recommended, f"{loss:.1%}"
        return [self.name, *map(str, figures), f"{self.most_sent:.2f}"]


@contextmanager
def hosts(count: int, megabits: int) -> Iterator[LaunchCommand]:
    subprocess.run([HOSTS, "up", str(count), f"{megabits}mbit"], check=True)
    try:
        addresses = [f"10.77.0.{number + 1}" for number in range(count)]
        reach = ["-launcher", "ssh", "-launcher-exec", HOSTS, "-localhost", addresses[0], "-hosts", ",".join(addresses)]
        words = ["ip", "netns", "exec", "pnn-test-1", *local_launcher(), *reach, "-genv", "UCX_TLS", "tcp,self"]
        yield LaunchCommand(tuple(words), is_local=False)
    finally:
        subprocess.run([HOSTS, "down", str(count)], check=True)


def scalings(counts: list[int], megabits: int) -> Iterator[Scaling]:
    """The constants are measured on two hosts, before any timed step."""
    model = emulation.Waiting("gradient")
    calibration = partial(calibrate, model=model, patterns=emulation.PATTERNS, steps=1, counts=[4, 16, 64], crowd=1)
    with hosts(counts[-1], megabits) as command, tempfile.TemporaryDirectory() as scratch:
        launch = partial(LaunchedJob, command, shared_folder=Path(scratch), silence=StudySettings().timeout)
        with launch(2) as job:
            constants = job.run(calibration)
        measured = {}
        for ranks in counts:
            with launch(ranks) as job:
                measured[ranks] = job.run(partial(emulation.measured_steps, SERIES))
            print(f"{megabits} Mbit/s, {ranks} ranks: {measured[ranks]}", flush=True)
    machine = Hardware(Compute.pooled([constants.compute]), ASSUMED_WITHIN, Wire.pooled([constants.between]))
    for kind, route in SERIES:
        step = CostModel(Workload.of(emulation.Waiting(kind)), machine, 1, route)
        predicted = {ranks: step.seconds_on(ranks, cores_per_node=1) for ranks in counts}
        own = {ranks: steps[kind, route].seconds for ranks, steps in measured.items()}
        sent = measured[min(SENDING_HOSTS, counts[-1])][kind, route].most_sent
        yield Scaling(f"{kind}, {route}", own, predicted, sent)


def figure(found: list[Scaling]) -> Figure:
    drawn = Figure(figsize=(7, 4), layout="constrained")
    axes = drawn.subplots()
    for scaling, colour in zip(found, COLOURS, strict=False):
        for seconds, style, label in ((scaling.measured, "o", scaling.name), (scaling.predicted, "-", None)):
            speedups = [seconds[1] / time for time in seconds.values()]
            axes.plot(list(seconds), speedups, style, color=colour, label=label, markersize=4, linewidth=1)
    axes.set(
        xlabel="ranks, one a host",
        ylabel="speed-up",
        ylim=(0, None),
        xticks=[1, *range(4, max(scaling.measured) + 1, 4)],
    )
    axes.set_title("Measured (dots) and predicted (lines): real MPI messages, emulated compute", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    drawn.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return drawn


def report(found: list[Scaling], megabits: int) -> str:
    header = [
        "sum and route",
        "median error",
        "largest error",
        "best count",
        "recommended",
        "its loss",
        f"sent on {SENDING_HOSTS} hosts",
    ]
    steps = [
        [ranks, *(f"{1e3 * each.measured[ranks]:.0f} / {1e3 * each.predicted[ranks]:.0f}" for each in found)]
        for ranks in found[0].measured
    ]
    parts = [
        "# Result",
        "Compute is emulated by timed waits; the ranks, the messages and the training loop are real. "
        f"Each link carries {megabits} Mbit/s each way. {hardware()}",
        table(header, [scaling.row() for scaling in found]),
        "![Measured and predicted speed-up](speedup.png)",
        "Milliseconds a step, measured / predicted:",
        table(["ranks", *(scaling.name for scaling in found)], steps),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", default="1-24")
    parser.add_argument("--megabits", type=int, default=16)
    arguments = arguments_with_out(parser, __file__)
    counts = sorted({1, 2, *StudySettings(ranks=arguments.ranks).ranks})
    found = list(scalings(counts, arguments.megabits))
    figure(found).savefig(arguments.out / "speedup.png", dpi=150)
    (arguments.out / "result.md").write_text(text := report(found, arguments.megabits), encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()

"""What 16 and 128 cores are predicted to give, from studies on this machine.

python -m experiments.scaling.run /usr/share/datasets/fashion-mnist
"""

import argparse
import shlex
import tempfile
from pathlib import Path

import numpy as np

from experiments.results import arguments_with_out, command, hardware, table

CLUSTER = "--cores-per-node 128 --latency 2us --bandwidth 100Gbit"
SEQUENCES = (2_048, 500, 8)
"""Patterns, steps and inputs. They are noise, since only their shape decides the time."""
STEP_BY_STEP = "--frame 1 --no-bidirectional"
"""The network takes all 500 steps, where the defaults would cut them into about 32 frames."""


def studied(folder: Path, data: Path, repeats: int, *options: object) -> dict:
    study = command("study", "elman", data, *options, "--repeats", repeats, "--out", folder)
    assert study["identical_weights"]
    return study


def planned(folder: Path, cores: int) -> tuple[dict, dict]:
    """The plan for at most these cores, and its recommended point."""
    plan = command("plan", folder, "--max-ranks", cores, *CLUSTER.split())
    return plan, next(point for point in plan["points"] if point["ranks"] == plan["optimal_ranks"])


def row(name: str, aim: int, sequential: float, plan: dict, point: dict) -> list:
    least, most = (sequential / seconds for seconds in reversed(point["seconds_range"]))
    gain = f"{sequential / point['seconds']:.1f} ({least:.1f} to {most:.1f})"
    run = f"batch {plan['batch']}, {plan['lanes']} lanes, {plan['steps']:,} steps, {plan['reduce']}"
    return [name, run, point["ranks"], f"{sequential:.3g}", f"{point['seconds']:.3g}", gain, aim]


def on_16_cores(name: str, aim: int, folder: Path, data: Path, repeats: int, *options: object) -> list:
    studied(folder, data, repeats, *options)
    plan, point = planned(folder, 16)
    return row(name, aim, plan["points"][0]["seconds"], plan, point)


def best_sequential(folder: Path, data: Path, target: dict) -> float:
    """The plan's soonest run on one rank, or that run in a single lane if it is faster and also reaches the target."""
    choice = target["sequential"]
    alone = command("train", "elman", data, *choice["options"], "--lanes", 1, "--out", folder / "alone.h5")
    return min(choice["seconds"], alone["train_seconds"] if alone["test_accuracy"] >= target["accuracy"] else np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["default", "sequences", "target"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batches", default="256,1024,4096")
    parser.add_argument("--accuracy", type=float, default=0.88)
    arguments = arguments_with_out(parser, __file__)
    parts, repeats = arguments.parts or ["default", "sequences", "target"], arguments.repeats
    images, test = (arguments.fashion / f"{side}-images-idx3-ubyte.gz" for side in ("train", "t10k"))
    rows, notes = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "default" in parts:
            rows.append(on_16_cores("Fashion-MNIST, defaults", 10, folder / "default", images, repeats))
        if "sequences" in parts:
            chance, data = np.random.default_rng(0), folder / "sequences.npz"
            np.savez(data, x=chance.standard_normal(SEQUENCES, np.float32), y=chance.integers(0, 8, SEQUENCES[0]))
            title = f"500 steps, `{STEP_BY_STEP}`"
            rows.append(on_16_cores(title, 13, folder / "sequences", data, repeats, *STEP_BY_STEP.split()))
        if "target" in parts:
            aim = "--test", test, "--target-accuracy", arguments.accuracy, "--batch", arguments.batches
            studied(folder / "target", images, repeats, *aim)
            plan, point = planned(folder / "target", 128)
            sequential = best_sequential(folder, images, plan["target"])
            rows.append(row(f"Fashion-MNIST to {arguments.accuracy:.0%}", 20, sequential, plan, point))
            names = ["batch", "lanes", "epochs", "steps", "accuracy"]
            found = ([each[name] for name in names] for each in plan["target"]["batches"])
            words = shlex.join(word.replace(str(arguments.fashion), "FASHION") for word in plan["options"])
            notes = [
                "The shortest trainings that reach the target, measured:",
                table(names, found),
                f"Soonest: `{words}`",
            ]
    header = [
        "training",
        "recommended run",
        "ranks",
        "sequential (s)",
        "predicted (s)",
        "predicted gain (range)",
        "aim",
    ]
    text = [
        "# Result",
        f"**Predicted, not measured**, without start-up, by `plan {CLUSTER}`. The calibrations: {hardware()}",
        table(header, rows),
        *notes,
    ]
    (arguments.out / "result.md").write_text(result := "\n\n".join(text) + "\n", encoding="utf-8")
    print(result)


if __name__ == "__main__":
    main()

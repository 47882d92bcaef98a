"""The cost model's predicted times beside the measured medians, on this machine's cores.

python -m experiments.prediction.run
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from experiments.results import arguments_with_out, command, hardware, table

SHAPES = {
    "tall": ((9_600, 40, 56), "elman --hidden 144 --batch 160"),
    "wide": ((6_400, 16, 120), "elman --hidden 288 --batch 64 --reduce star"),
    "stacked": ((4_800, 30, 36), "elman --hidden 160,96 --batch 96 --rule elman"),
    "whole": ((960, 120, 180), "elman --hidden 128 --batch 64 --feed whole --partition neurons"),
    "pipeline": ((2_560, 32, 128), "elman --hidden 224,224 --batch 128 --partition layers"),
}
"""(patterns, height, width) and the model. No constant of the cost model was fitted to these."""


def points(name: str, repeats: int) -> Iterator[dict]:
    """The images are noise, since only their shape decides the time."""
    shape, words = SHAPES[name]
    model, *options = words.split()
    with tempfile.TemporaryDirectory() as folder:
        data, chance = Path(folder, "noise.npz"), np.random.default_rng(0)
        np.savez(data, x=chance.integers(0, 256, shape, np.uint8), y=chance.integers(0, 8, shape[0]))
        study = command("study", model, data, *options, "--repeats", repeats, "--out", Path(folder, "study"))
    assert study["identical_weights"]
    yield from ({**point, "shape": name} for point in study["points"] if not point["labels"])


def row(point: dict) -> list:
    shape, words = SHAPES[point["shape"]]
    interval = " [{:.3f}, {:.3f}]".format(*point["seconds_interval"]) if point["seconds_interval"] else ""
    times = f"{point['seconds']:.3f}{interval}", f"{point['predicted_seconds']:.3f}"
    return ["x".join(map(str, shape)), f"`{words}`", point["ranks"], *times, f"{point['prediction_error']:+.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=7)
    arguments = arguments_with_out(parser, __file__)
    found = [point for name in arguments.shapes for point in points(name, arguments.repeats)]
    errors = [abs(point["prediction_error"]) for point in found]
    parts = [
        "# Result",
        f"{hardware()} Medians of {arguments.repeats} runs, with 95% confidence intervals in brackets.",
        table(["images", "model", "ranks", "measured (s)", "predicted (s)", "error"], map(row, found)),
        f"The median error is {statistics.median(errors):.1%}, and the largest {max(errors):.1%}.",
    ]
    (arguments.out / "result.md").write_text(text := "\n\n".join(parts) + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()

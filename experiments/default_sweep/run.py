"""A sweep with no options beside the defaults: python -m experiments.default_sweep.run DATA/ucr-sample"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from experiments.results import arguments_with_out, command, hardware, table


def measured(path: Path, seed: int) -> tuple[float, float, float, float]:
    """The defaults' test accuracy, the sweep's, the networks that it ended in, and its seconds as a whole command."""
    words = "elman", path, "--test", path, "--seed", seed  # each file holds a training and a test set
    with tempfile.TemporaryDirectory() as folder:
        plain = command("train", *words, "--out", f"{folder}/plain.h5")
        began = time.perf_counter()
        swept = command("sweep", *words, "--out", f"{folder}/sweep", "-n", 2)
        seconds = time.perf_counter() - began
    return 100 * plain["test_accuracy"], 100 * swept["test_accuracy"], len(swept["best_trials"]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder of .npz files.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = arguments_with_out(parser, __file__)
    rows = {path.stem: measured(path, arguments.seed) for path in sorted(arguments.data.glob("*.npz"))}
    means = [statistics.mean(column) for column in zip(*rows.values(), strict=True)]
    cells = [
        [name, f"{a:.1f}", f"{b:.1f}", f"{c:.2g}", f"{d:.1f}"]
        for name, (a, b, c, d) in [*rows.items(), ("Mean", means)]
    ]
    header = ["Set", "Defaults, %", "Sweep, %", "Networks", "Seconds on 2 ranks"]
    text = f"{hardware()} Seed {arguments.seed}.\n\n{table(header, cells)}\n"
    (arguments.out / "result.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()

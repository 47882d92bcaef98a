"""How long a user waits for a default study of Fashion-MNIST, and for plans from it.

python -m experiments.study_time.run /usr/share/datasets/fashion-mnist
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from time import perf_counter

from experiments.results import arguments_with_out, command, hardware, table

PLANS = ["", "--max-ranks 8192 --cores-per-node 64 --latency 2us --bandwidth 100Gbit --batch 8192 --lanes 1024"]


def timed(*words: object) -> tuple[dict, str]:
    began = perf_counter()
    return command(*words), f"{perf_counter() - began:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion", type=Path)
    parser.add_argument("--repeats", type=int, help="Fewer than the default, for a quick check.")
    arguments = arguments_with_out(parser, __file__)
    fewer = ["--repeats", str(arguments.repeats)] if arguments.repeats else []
    with tempfile.TemporaryDirectory() as folder:
        study, seconds = timed(
            "study", "elman", arguments.fashion / "train-images-idx3-ubyte.gz", *fewer, "--out", folder
        )
        waits = [[f"`{' '.join(['study elman train-images-idx3-ubyte.gz', *fewer])}`", seconds]]
        waits += [[f"`{f'plan {words}'.strip()}`", timed("plan", folder, *words.split())[1]] for words in PLANS]
        shutil.copy(Path(folder, "speedup.png"), arguments.out)
    names = ("ranks", "seconds", "predicted_seconds", "speedup", "efficiency", "startup_seconds")
    points = [[f"{point[name]:.3g}" for name in names] for point in study["points"]]
    parts = [
        "# Result",
        hardware(),
        table(["command", "seconds from start to exit"], waits),
        f"The study's points, of {study['steps']} steps each:",
        table([name.replace("_", " ") for name in names], points),
        "![Speed-up](speedup.png)",
    ]
    (arguments.out / "result.md").write_text(text := "\n\n".join(parts) + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()

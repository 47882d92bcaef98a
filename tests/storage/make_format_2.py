"""Write the run files that stand for format 2: `python -m tests.storage.make_format_2`.

Run this only while the format is unreleased. After that the files must stay as they are.
"""

import json
from pathlib import Path

from tests.processes import run_cli

FOLDER = Path(__file__).parent / "format-2"
RUNS = {
    "elman": ["--hidden", "6,5", "--epochs", 2, "--validation", 0.1, "--holdout", 0.2],
    "hopfield": ["--train-per-class", 2],
    "synergetic": ["--train-per-class", 10],
    "linear": ["--size", "4x4", "--holdout", 0.2],
    "bayes": ["--covariance", "diagonal", "--holdout", 0.5],
}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    accuracies = {}
    for model, options in RUNS.items():
        path = FOLDER / f"{model}.h5"
        run_cli("train", model, "digits", *options, "-n", 1, "--out", path, "--overwrite")
        accuracies[model] = json.loads(run_cli("assess", path, "digits", "--json").stdout)["accuracy"]
    (FOLDER / "expected.json").write_text(json.dumps(accuracies, indent=1) + "\n")

"""A room's occupancy, minute by minute: python -m experiments.elman_1990.occupancy FOLDER"""

import sys
from pathlib import Path

import numpy as np

from parallel_nn.data.loading import load_training
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings

TASK = "classify-steps"


def main(folder: Path) -> None:
    logs = (str(next(folder.glob(f"{name}.txt*"))) for name in ("datatraining", "datatest2"))
    data = load_training(next(logs), DataSettings(), TASK, 0, next(logs))
    print("| Settings | Mean of three seeds | Range |\n|---|---|---|")
    for name, options in {"defaults": {}, "`--drift 0`": {"drift": 0}}.items():
        runs = (train("elman", ElmanSettings(task=TASK, seed=seed, **options), data) for seed in range(3))
        scores = [run.figures["test_accuracy"] for run in runs]
        print(f"| {name} | {np.mean(scores):.1%} | {min(scores):.1%} to {max(scores):.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

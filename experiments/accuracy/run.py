"""What the Elman network's defaults learn: python -m experiments.accuracy.run DATA [FASHION]"""

import csv
import sys
from pathlib import Path

import numpy as np

from parallel_nn import ElmanClassifier
from parallel_nn.data.dataset import Split
from parallel_nn.data.loading import load_training
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings


def scores(data: Split, seeds: int, **options: object) -> list[float]:
    settings = [ElmanSettings(seed=seed, task=data.encoding.purpose, **options) for seed in range(seeds)]
    runs = [train("elman", one, data).figures for one in settings]
    return [100 * run["test_accuracy"] if "test_accuracy" in run else run["test_rmse"] for run in runs]


def report(name: str, values: list[float], beside: str = "") -> None:
    spread = f"{min(values):.1f} to {max(values):.1f}"
    print(f"| {name} | {np.mean(values):.1f} | {spread} | {len(values)} | {beside} |", flush=True)


def pair(training: Path, test: Path) -> Split:
    return load_training(str(training), DataSettings(), "classify", 0, str(test))


def series(path: Path, held: int) -> tuple[Split, np.ndarray]:
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    return load_training(str(path), DataSettings(holdout=held), "forecast", 0), values


def autoregression_error(values: np.ndarray, order: int, held: int) -> float:
    windows = np.lib.stride_tricks.sliding_window_view(values, order + 1)
    lags, following = np.column_stack([windows[:, :-1], np.ones(len(windows))]), windows[:, -1]
    fitted = np.linalg.lstsq(lags[:-held], following[:-held])[0]
    return float(np.sqrt(np.mean((lags[-held:] @ fitted - following[-held:]) ** 2)))


def ucr_sample(folder: Path) -> None:
    """accuracy.csv has each set's scores of other classifiers."""
    print("\n| Set | Ours | Plain Elman network | Nearest neighbour | MiniRocket |\n|---|---|---|---|---|")
    rows = []
    for name, *others in list(csv.reader((folder / "accuracy.csv").read_text().splitlines()))[1:]:
        arrays = np.load(folder / f"{name}.npz")
        fitted = (ElmanClassifier(seed=seed).fit(arrays["x_train"], arrays["y_train"]) for seed in range(3))
        rows.append(
            [np.mean([each.score(arrays["x_test"], arrays["y_test"]) for each in fitted]), *map(float, others[:3])]
        )
        print(f"| {name} |", *(f"{100 * score:.1f} |" for score in rows[-1]), flush=True)
    print("| **mean** |", *(f"**{100 * score:.1f}** |" for score in np.mean(rows, axis=0)))


def main(data: Path, fashion: Path = Path("/usr/share/datasets/fashion-mnist")) -> None:
    print("| Data | Mean | Range | Seeds | Beside |\n|---|---|---|---|---|")
    images = pair(fashion / "train-images-idx3-ubyte.gz", fashion / "t10k-images-idx3-ubyte.gz")
    report("Fashion-MNIST, %", scores(images, 3))
    report("the same with `--epochs 2`", scores(images, 3, epochs=2))
    report("the same with `--batch 2048 --epochs 5`", scores(images, 3, batch=2048, epochs=5))
    numerals = data / "bangla-numerals"
    report("Bangla numerals, %", scores(pair(numerals / "training-images.npz", numerals / "testing-images.npz"), 3))
    for name in ("japanese-vowels/JapaneseVowels", "ucr/GunPoint/GunPoint", "ucr/ArrowHead/ArrowHead"):
        report(f"{Path(name).name}, %", scores(pair(data / f"{name}_TRAIN.ts", data / f"{name}_TEST.ts"), 5))
    split, values = series(data / "forecasting/sunspots.csv", 88)
    report("Sunspots after 1920, RMSE", scores(split, 5), f"AR(9): {autoregression_error(values, 9, 88):.1f}")
    split, values = series(data / "forecasting/Airline.csv", 24)
    repeated = np.sqrt(np.mean((values[-24:] - values[-36:-12]) ** 2))
    report("Airline, last 24 months, RMSE", scores(split, 5), f"last year's value: {repeated:.1f}")
    ucr_sample(data / "ucr-sample")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

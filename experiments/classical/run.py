"""Test accuracy of the linear and Bayes classifiers at their defaults, on tables and images.

Usage: python -m experiments.classical.run DATA FASHION
"""

import sys
from collections.abc import Iterable, Iterator

from parallel_nn.data.loading import Split, load_folds, load_training
from parallel_nn.jobs.comparing import compare
from parallel_nn.settings.comparing import CONTENDERS, CompareSettings
from parallel_nn.settings.data import DataSettings

MODELS = [name for name, (model, _) in CONTENDERS.items() if model in ("linear", "bayes")]


def problems(data: str, fashion: str) -> Iterator[tuple[str, Iterable[Split]]]:
    def held(source: str, test: str | None = None, **reading: int) -> list[Split]:
        return [load_training(source, DataSettings.pick(reading), "classify", 0, test)]

    for name, source in [("Wine", f"{data}/tables/wine.csv"), ("Digits", "digits")]:
        yield name, load_folds(source, DataSettings(), "classify", 0, 5)
    yield "ORL faces", held(f"{data}/orl-faces", train_per_class=5)
    yield "Bangla", held(f"{data}/bangla-numerals/training-images.npz", f"{data}/bangla-numerals/testing-images.npz")
    yield "Fashion-MNIST", held(f"{fashion}/train-images-idx3-ubyte.gz", f"{fashion}/t10k-images-idx3-ubyte.gz")


def main(data: str, fashion: str) -> None:
    columns = {}
    for name, splits in problems(data, fashion):
        models = [model for model in MODELS if model != "phi-polynomial" or name in ("Wine", "Digits")]
        rows = compare(splits, CompareSettings.pick({"models": models, "noise": 0})).figures["models"]
        columns[name] = {row["name"]: f"{100 * row['accuracy']:.1f}" for row in rows}
    print(f"| Model | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for model in MODELS:
        print(f"| {model} | {' | '.join(column.get(model, '') for column in columns.values())} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Exact recall of handwritten Bangla numerals under each rule, and Hebb's capacity on random patterns.

Usage: python experiments/hopfield_recall/run.py bangla-numerals/training-images.npz
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.data.loading import load_training
from parallel_nn.jobs.prediction import loaded
from parallel_nn.jobs.recalling import recall
from parallel_nn.jobs.training import train
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.hopfield import HopfieldSettings
from parallel_nn.settings.recall import RecallSettings

JANA = [("hebb", "zero"), ("hebb", "banded"), ("hebb", "midpoint"), ("centred", "midpoint"), ("projection", "zero")]
OTHERS = [("storkey", "zero"), ("storkey", "midpoint"), ("perceptron", "zero"), ("dense", "zero")]
SETS = 200


def stored(x: Array, **options: Any) -> Any:
    data = from_arrays(x, None, "store")
    return loaded(train("hopfield", HopfieldSettings(**options), data, placement=Placement(1), review=False))


def exact_recall(sets: Sequence[Array], noises: Sequence[float], probes: int, **options: Any) -> str:
    """Percentages, one for each share of flips, over at least `probes` probes of each set of patterns."""
    shares = []
    for seed, x in enumerate(sets):
        model, copies = stored(x, **options), Patterns(np.repeat(x, -(-probes // len(x)), axis=0))
        shares.append([recall(model, copies, RecallSettings(noise=f, seed=seed))["exact"].mean() for f in noises])
    return " / ".join(f"{100 * share:.1f}".removesuffix(".0") for share in np.mean(shares, axis=0))


def drawn(numerals: Patterns, digits: int | list[int], each: int, sets: int) -> list[Array]:
    """Sets of `each` random samples of the digits listed, or of that many random digits, in random order."""
    rng, x, y = np.random.default_rng(0), numerals.x, numerals.targets

    def one_set() -> Array:
        chosen = digits if isinstance(digits, list) else rng.choice(10, digits, False)
        return rng.permutation(np.concatenate([rng.choice(x[y == digit], each, False) for digit in chosen]))

    return [one_set() for _ in range(sets)]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def by_rule(rules: Sequence[tuple[str, str]], cases: Sequence[list[Array]], *noises: float) -> Iterator[list[str]]:
    for rule, thresholds in rules:
        yield [rule, thresholds, *(exact_recall(sets, noises, 30, rule=rule, thresholds=thresholds) for sets in cases)]


def capacity(neurons: int, load: float) -> list[str]:
    """Recall from the stored patterns themselves; below the capacity it stays within a few per cent of them."""
    overlaps = []
    for seed in range(5):
        x = np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), (round(load * neurons), neurons))
        overlaps.append((recall(stored(x, rule="hebb"), Patterns(x[:128]))["x"] * x[:128]).mean(axis=1))
    return [f"{load:.2f}", f"{np.mean(overlaps):.2f}", f"{100 * (np.array(overlaps) > 0.9).mean():.0f}"]


def main(path: str) -> None:
    def read(**options: Any) -> Patterns:
        return load_training(path, DataSettings(**options), "store", 0).train.gather()

    raw, numerals, small = read(), read(binarize=True, crop=True), read(binarize=True, crop=True, size="8x8")
    cases = [drawn(small, 10, 1, SETS), *(drawn(numerals, digits, 5, SETS) for digits in ([1], [1, 2], 1, 2))]
    header = ["Rule", "Thresholds", "1: ten digits, 8x8", "2: digit 1", "3: digits 1, 2", "Any digit", "Any two"]
    table("Jana's cases, at 10 / 20 / 30% flips", header, by_rule(JANA, cases, 0.1, 0.2, 0.3))

    loads = [drawn(numerals, *counts) for counts in [(3, 1, 40), (10, 1, 40), (10, 5, 20), (10, 20, 5)]]
    header = ["Rule", "Thresholds", "3", "10", "50", "200"]
    table("By number of numerals, at 10 / 25% flips", header, by_rule(JANA + OTHERS, loads, 0.1, 0.25))

    counts = [200, 256, 600, 1000, 5000]
    rows = (
        [name, *(exact_recall([np.random.default_rng(0).choice(x, n, False)], [0.1], 1000) for n in counts)]
        for name, x in [("as they are", raw.x), ("`--binarize --crop`", numerals.x)]
    )
    table("Default settings, at 10% flips", ["Images", *map(str, counts)], rows)

    header = ["Patterns / neurons", "Mean overlap", "Overlap above 0.9, %"]
    table("Hebb's rule, 4,096 neurons", header, (capacity(4096, load / 100) for load in (10, 12, 13, 14, 15, 16, 18)))


if __name__ == "__main__":
    main(sys.argv[1])

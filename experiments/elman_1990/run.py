"""Two tasks of Elman's "Finding structure in time" (1990): python -m experiments.elman_1990.run TEXT..."""

import re
import sys
from pathlib import Path

import numpy as np

from parallel_nn import ElmanClassifier

SEEDS = range(3)
LETTERS = " abcdefghijklmnopqrstuvwxyz"
DISCOUNTS = np.arange(0.1, 1, 0.05)


def xor_stream(triples: int, generator: np.random.Generator) -> np.ndarray:
    """Two random bits and their XOR, again and again, with no mark between the triples."""
    pairs = generator.integers(2, size=(triples, 2))
    return np.column_stack([pairs, pairs[:, 0] ^ pairs[:, 1]]).ravel()


def xor_in_time(**options: object) -> np.ndarray:
    """The share of right guesses at the first, second and third bit of a triple, on a new stream."""
    shares = []
    for seed in SEEDS:
        generator = np.random.default_rng(seed)
        learned, tested = xor_stream(1000, generator), xor_stream(3000, generator)
        network = ElmanClassifier(task="classify-steps", seed=seed, **options).fit(learned[:-1], learned[1:])
        right = network.predict(tested[:-1]) == tested[1:]
        shares.append(right[2:].reshape(-1, 3).mean(axis=0))
    return np.mean(shares, axis=0)


def trigram(letters: np.ndarray, discount: float) -> np.ndarray:
    """P(third letter | first, second), with interpolated Kneser-Ney smoothing."""
    counts = np.zeros((len(LETTERS),) * 3)
    np.add.at(counts, (letters[:-2], letters[1:-1], letters[2:]), 1)
    pair_contexts = (counts > 0).sum(axis=0)
    chances = np.full(len(LETTERS), 1 / len(LETTERS))
    for table in ((pair_contexts > 0).sum(axis=0), pair_contexts, counts):
        kept, totals = np.maximum(table - discount, 0), np.maximum(1, table.sum(axis=-1, keepdims=True))
        chances = kept / totals + (1 - kept.sum(axis=-1, keepdims=True) / totals) * chances
    return chances


def scores(chances: np.ndarray, letters: np.ndarray) -> tuple[float, float]:
    """Bits a letter, and the share of letters that were the likeliest."""
    return -np.log2(chances[np.arange(len(letters)), letters]).mean(), np.mean(chances.argmax(axis=1) == letters)


def network_scores(learned: np.ndarray, tested: np.ndarray, seed: int, **options: object) -> tuple[float, float]:
    one_hot = np.eye(len(LETTERS), dtype=np.uint8)
    network = ElmanClassifier(task="classify-steps", seed=seed, **options).fit(one_hot[learned[:-1]], learned[1:])
    chances = np.full((len(tested) - 2, len(LETTERS)), 1e-9)  # for a letter that the training text lacks
    chances[:, network.classes_] = network.predict_proba(one_hot[tested[:-1]])[1:]
    return scores(chances, tested[2:])


def main(paths: list[str]) -> None:
    print("| Network | First bit | Second bit | Third bit, their XOR |\n|---|---|---|---|")
    for name, options in {"defaults": {}, "8 units": {"hidden": 8, "epochs": 100, "learning_rate": 0.02}}.items():
        print(f"| {name} |", *(f"{share:.1%} |" for share in xor_in_time(**options)), flush=True)

    text = re.sub("[^a-z]+", " ", " ".join(Path(path).read_text(errors="replace") for path in paths).lower())
    letters = np.array([LETTERS.index(letter) for letter in text])
    learned, tested = np.split(letters, [len(letters) * 9 // 10])
    print(f"\n{len(learned):,} letters to learn from, and the last {len(tested):,} to test on.\n")
    print("| Model | Bits a letter | Right |\n|---|---|---|")
    # The trigram gets the discount that is best on the test text itself.
    rows = {"trigram": min(scores(trigram(learned, d)[tested[:-2], tested[1:-1]], tested[2:]) for d in DISCOUNTS)}
    for cell in ("elman", "gru"):
        rows[f"--cell {cell}"] = np.mean([network_scores(learned, tested, seed, cell=cell) for seed in SEEDS], axis=0)
    for name, (bits, right) in rows.items():
        print(f"| {name} | {bits:.2f} | {right:.1%} |")


if __name__ == "__main__":
    if not sys.argv[1:]:
        raise SystemExit(__doc__)
    main(sys.argv[1:])

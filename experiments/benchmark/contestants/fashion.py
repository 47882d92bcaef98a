"""What the peers' scripts for Fashion-MNIST share: the data, our default network's first weights, and the recipe.

A script's arguments are FOLDER and a `Recipe` as JSON. It prints its training seconds and test accuracy as JSON.
"""

import gzip
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HIDDEN, SIDE, CLASSES, WARMUP, SMOOTHING = 128, 28, 10, 5, 0.1


@dataclass(frozen=True)
class Recipe:
    optimizer: str
    epochs: int
    batch: int
    learning_rate: float
    decay: float = 0.1
    radius: float = 0.9
    seed: int = 0
    precision: str = "float32"

    def batches(self) -> list[np.ndarray]:
        rng, whole = np.random.default_rng(self.seed), 60_000 // self.batch * self.batch
        return [batch for _ in range(self.epochs) for batch in rng.permutation(60_000)[:whole].reshape(-1, self.batch)]

    def rates(self) -> np.ndarray:
        steps = np.arange(self.epochs * (60_000 // self.batch))
        shares = np.minimum(1, (1 - steps / len(steps)) / 0.8) * np.minimum(1, (steps + 1) / (WARMUP + 1))
        return (self.learning_rate * shares).astype(np.float32)

    def first_weights(self) -> list[np.ndarray]:
        """The stacked [U; R; b], and the read-out's stacked [last; mean; max; bias]."""
        rng, readout = np.random.default_rng(self.seed), np.zeros((3 * HIDDEN + 1, CLASSES), np.float32)
        into, turn = rng.uniform(-1, 1, (SIDE, HIDDEN)) / SIDE**0.5, np.linalg.qr(rng.normal(size=(HIDDEN, HIDDEN)))[0]
        readout[HIDDEN : 2 * HIDDEN] = rng.uniform(-1, 1, (HIDDEN, CLASSES)) / HIDDEN**0.5
        return [np.vstack([into, self.radius * turn, np.zeros(HIDDEN)]).astype(np.float32), readout]


def given() -> tuple[Recipe, list[np.ndarray]]:
    """The recipe; and the scaled training images, their labels, and the same for the test."""
    arrays = []
    for part in ("train", "t10k"):
        for kind, offset in (("images-idx3", 16), ("labels-idx1", 8)):
            content = gzip.decompress(Path(sys.argv[1], f"{part}-{kind}-ubyte.gz").read_bytes())
            arrays.append(np.frombuffer(content, np.uint8, offset=offset))
    mean, deviation = np.float32(arrays[0][::25].mean()), np.float32(arrays[0][::25].std())
    arrays[::2] = [((images - mean) / deviation).reshape(-1, SIDE, SIDE) for images in arrays[::2]]
    arrays[1::2] = [labels.astype(np.int64) for labels in arrays[1::2]]
    return Recipe(**json.loads(sys.argv[2])), arrays


def report(seconds: float, answers: np.ndarray, labels: np.ndarray) -> None:
    print(json.dumps({"train_seconds": seconds, "test_accuracy": float((answers == labels).mean())}))

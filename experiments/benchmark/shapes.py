"""The Elman problems that are timed, and their made-up data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

MOST_FLOPS = 5e10
"""A random shape whose step takes more is drawn again, so that the benchmark ends within minutes."""
SHORT_BATCHES = 16
GATES = {"elman": 1, "gru": 3, "lstm": 4}


@dataclass(frozen=True)
class Shape:
    name: str
    steps: int
    inputs: int
    hidden: int
    classes: int
    batch: int
    images: bool = False
    mixed: bool = False
    """Lengths vary from a quarter of `steps` to all of them. The peers pad."""
    layers: int = 1
    activation: str = "tanh"
    rule: str = "bptt"
    task: str = "classify"
    cell: str = "elman"
    short: bool = False
    """Epochs of SHORT_BATCHES batches of float32, beside peers that are handed one ready batch again and again."""
    precision: str = "float32"
    """The peers'. Ours follows from the shape."""
    options: dict = field(default_factory=dict)
    """Further settings of ours."""

    @property
    def flops(self) -> float:
        """Of a training step of one layer."""
        return GATES[self.cell] * self.batch * self.steps * (4 * self.inputs * self.hidden + 6 * self.hidden**2)

    @property
    def batches(self) -> int:
        """In a turn: enough for about a twentieth of a second."""
        weights = GATES[self.cell] * self.hidden * (self.inputs + self.hidden)
        count = max(3, min(100, int(1.5e10 / (self.flops + 300 * weights))))
        return -(-count // SHORT_BATCHES) * SHORT_BATCHES if self.short else count

    @property
    def patterns(self) -> int:
        return self.batch * (SHORT_BATCHES if self.short else self.batches)

    @property
    def is_bytes(self) -> bool:
        return self.images and not self.short

    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Patterns (bytes if they are images, else float32), targets and lengths."""
        rng, size = np.random.default_rng(0), (self.patterns, self.steps, self.inputs)
        x = rng.integers(0, 256, size, np.uint8) if self.is_bytes else rng.standard_normal(size, np.float32)
        y = np.arange(len(x)) % self.classes
        lengths = rng.integers(math.ceil(self.steps / 4) if self.mixed else self.steps, self.steps + 1, len(x))
        return x, y if self.task == "classify" else rng.standard_normal((len(x), self.classes), np.float32), lengths

    def peer_data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Already scaled and in float32, so that the peers do not pay for that."""
        x, y, lengths = self.data()
        return (x.astype(np.float32) - 128) / 74 if self.is_bytes else x, y, lengths

    def __str__(self) -> str:
        sizes = f"{self.steps}{' mixed' if self.mixed else ''} x {self.inputs} -> {self.hidden}, batch {self.batch}"
        return f"{self.name} ({sizes})"


NAMED = [
    Shape("small", 100, 3, 32, 4, 32),
    Shape("rows", 28, 28, 128, 10, 128, images=True),
    Shape("photo", 200, 400, 64, 5, 32, images=True),
    Shape("wide", 64, 64, 512, 10, 128),
    Shape("whole", 1, 80_000, 64, 5, 32, images=True),
]


def random_shapes(seed: int, count: int = 20, cell: str = "elman") -> list[Shape]:
    """Each size is log-uniform over its range, and every third shape has mixed lengths."""
    rng = np.random.default_rng(seed)

    def draws() -> Iterator[tuple[int, ...]]:
        while True:
            ranges = [(1, 500), (1, 1000), (10, 600), (2, 20), (4, 512)]
            sizes = tuple(round(math.exp(rng.uniform(math.log(low), math.log(high)))) for low, high in ranges)
            if Shape("", *sizes, cell=cell).flops <= MOST_FLOPS:
                yield sizes

    drawn = enumerate(islice(draws(), count))
    return [Shape(f"random {n + 1}", *sizes, cell=cell, mixed=n % 3 == 2 and sizes[0] > 1) for n, sizes in drawn]

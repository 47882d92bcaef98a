"""The Elman network's settings. Those left as None are filled in by `models/elman/defaults.py`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Never

from parallel_nn.errors import InputError
from parallel_nn.settings.model import ModelSettings, Open, Task
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class ElmanSettings(ModelSettings[Open]):
    FORMAT_1: ClassVar[dict[str, Any]] = {
        "cell": "elman",
        "bidirectional": False,
        "precision": "float32",
        "smoothing": 0.0,
        "warmup": 0,
    }
    NETWORK: ClassVar[tuple[str, ...]] = ("cell", "hidden", "bidirectional", "activation", "feed", "readout", "scale")
    """The settings that say what the weights mean. Training cannot go on from weights that had others."""

    task: Literal["classify", "regress", "forecast"] = option("classify", "What the outputs are.")
    cell: Literal["elman", "gru", "lstm"] = option(
        "elman", "The hidden units: Elman's, or gated ones, which forget less."
    )
    bidirectional: bool | Open = option(None, "Read each pattern in both directions.")
    hidden: tuple[int, ...] | Open = option(
        None,
        "Units in each layer, from the input upward. Default: 128; 32 in a forecast.",
        least=1,
        most=2**15,
        metavar="N[,N...]",
    )
    activation: Literal["tanh", "logistic", "relu"] | Open = option(None, "The hidden units. Default: tanh.")
    feed: Literal["rows", "columns", "whole"] = option("rows", "What the network sees of an image at each step.")
    readout: Literal["last", "mean", "max", "both", "all"] | Open = option(
        None, "The states that the output reads. Default: both; last in a forecast."
    )
    scale: Literal["standard", "unit"] | Open = option(
        None, "Inputs get zero mean and unit variance (the default), or the range 0 to 1."
    )
    rule: Literal["bptt", "elman"] | Open = option(
        None, "Back-propagation through time (the default), or Elman's, which takes the context as a plain input."
    )
    truncate: int | None = option(None, "Cut back-propagation through time every this many steps.", least=1)
    epochs: int | Open = option(None, "Passes over the patterns. Default: fewer for more patterns.", least=1)
    batch: int | Open = option(None, "Patterns a step. Default: 16 to 128, by the number of patterns.", least=1)
    optimizer: Literal["muon", "adam", "sgd"] | Open = option(None, "Default: adam.")
    learning_rate: float | Open = option(None, "Default: lower for more inputs, units or steps.", above=0, most=1e30)
    momentum: float | Open = option(None, "SGD's momentum, or Adam's first beta. Default: 0.9.", least=0, below=1)
    schedule: Literal["linear", "cosine", "constant"] | Open = option(
        None, "The learning rate over time. Default: cosine."
    )
    clip: float | Open = option(None, "The gradient's largest norm; 0 does not clip. Default: 1.", least=0, most=1e30)
    weight_decay: float | Open = option(
        None, "Each step shrinks the weights by this times the learning rate. Default: 0.1 with Adam.", least=0
    )
    warmup: int | Open = option(None, "Steps over which the learning rate first rises.", least=0, metavar="STEPS")
    precision: Literal["float32", "bfloat16"] | Open = option(None, "Of the products in training.")
    smoothing: float | Open = option(
        None, "Share of each label that is spread over all classes.", least=0, below=1, metavar="F"
    )
    dropout: float = option(0.0, "Share of each layer's outputs that training hides.", least=0, below=1)
    class_weights: tuple[str, ...] | None = option(
        None, "`balanced`, or a weight for each class in the classes' order.", metavar="balanced|X,X,..."
    )
    validation: float = option(
        0.0, "Share of the patterns held out to stop early and keep the best weights.", least=0, below=1, metavar="F"
    )
    patience: int = option(10, "Epochs without a better validation loss before stopping.", least=1)
    partition: Literal["patterns", "neurons", "layers", "grid"] | Open = option(
        None, "What the ranks share out. Default: chosen from the problem's shape."
    )
    blocks: int | Open = option(None, "Fixed blocks of neurons; at most this many ranks can split them.", least=1)
    preset: Literal["paper"] | None = option(
        None, "The master-slave paper's recipe: 0-1 pixels, logistic units, Elman's rule, plain gradient descent."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.hidden, tuple) and not 1 <= len(self.hidden) <= 256:
            raise InputError(f"--hidden must give 1 to 256 layers, not {len(self.hidden)}.")
        if self.class_weights and self.task != "classify":
            raise InputError(f"--class-weights needs classes, and --task {self.task} has none. Leave it out.")
        if self.class_weights:
            object.__setattr__(self, "class_weights", _class_weights(self.class_weights))

    @property
    def purpose(self) -> Task:
        return self.task


Resolved = ElmanSettings[Never]
"""The settings with every default filled in."""


def _class_weights(words: tuple[str, ...]) -> tuple[str, ...]:
    if [word.lower() for word in words] == ["balanced"]:
        return ("balanced",)
    with suppress(ValueError):
        if all(0 <= float(word) < 1e30 for word in words) and any(map(float, words)):
            return tuple(str(float(word)) for word in words)
    raise InputError(f"--class-weights must be `balanced`, or numbers from 0 and not all 0; not {','.join(words)!r}.")

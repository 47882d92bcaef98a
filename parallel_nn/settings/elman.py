"""The Elman network's settings. Those left as None are filled in by `models/elman/defaults.py`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from parallel_nn.errors import InputError
from parallel_nn.settings.model import ModelSettings, Task
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class ElmanSettings(ModelSettings):
    task: Literal["classify", "regress", "forecast"] = option("classify", "What the outputs are.")
    hidden: tuple[int, ...] | None = option(
        None,
        "Units in each layer, from the input upward. Default: 128; 32 in a forecast.",
        least=1,
        most=2**15,
        metavar="N[,N...]",
    )
    activation: Literal["tanh", "logistic", "relu"] | None = option(None, "The hidden units. Default: tanh.")
    feed: Literal["rows", "columns", "whole"] = option("rows", "What the network sees of an image at each step.")
    readout: Literal["last", "mean", "both"] | None = option(
        None, "The states that the output reads. Default: both; last in a forecast."
    )
    scale: Literal["standard", "unit"] | None = option(
        None, "Inputs get zero mean and unit variance (the default), or the range 0 to 1."
    )
    rule: Literal["bptt", "elman"] | None = option(
        None, "Back-propagation through time (the default), or Elman's, which takes the context as a plain input."
    )
    truncate: int | None = option(None, "Cut back-propagation through time every this many steps.", least=1)
    epochs: int | None = option(None, "Passes over the patterns. Default: fewer for more patterns.", least=1)
    batch: int | None = option(None, "Patterns a step. Default: 16 to 128, by the number of patterns.", least=1)
    optimizer: Literal["adam", "sgd"] | None = option(None, "Default: adam.")
    learning_rate: float | None = option(None, "Default: lower for more inputs, units or steps.", above=0, most=1e30)
    momentum: float | None = option(None, "SGD's momentum, or Adam's first beta. Default: 0.9.", least=0, below=1)
    schedule: Literal["cosine", "constant"] | None = option(None, "The learning rate over time. Default: cosine.")
    clip: float | None = option(None, "The gradient's largest norm; 0 does not clip. Default: 1.", least=0, most=1e30)
    weight_decay: float | None = option(
        None, "Each step shrinks the weights by this times the learning rate. Default: 0.1 with Adam.", least=0
    )
    dropout: float = option(0.0, "Share of each layer's outputs that training hides.", least=0, below=1)
    class_weights: tuple[str, ...] | None = option(
        None, "`balanced`, or a weight for each class in the classes' order.", metavar="balanced|X,X,..."
    )
    validation: float = option(
        0.0, "Share of the patterns held out to stop early and keep the best weights.", least=0, below=1, metavar="F"
    )
    patience: int = option(10, "Epochs without a better validation loss before stopping.", least=1)
    partition: Literal["patterns", "neurons", "layers", "grid"] | None = option(
        None, "What the ranks share out. Default: chosen from the problem's shape."
    )
    blocks: int | None = option(None, "Fixed blocks of neurons; at most this many ranks can split them.", least=1)
    preset: Literal["paper"] | None = option(
        None, "The master-slave paper's recipe: 0-1 pixels, logistic units, Elman's rule, plain gradient descent."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden is not None and not 1 <= len(self.hidden) <= 256:
            raise InputError(f"--hidden must give 1 to 256 layers, not {len(self.hidden)}.")
        if self.class_weights and self.task != "classify":
            raise InputError(f"--class-weights needs classes, and --task {self.task} has none. Leave it out.")
        if self.class_weights:
            object.__setattr__(self, "class_weights", _class_weights(self.class_weights))

    @property
    def purpose(self) -> Task:
        return self.task


def _class_weights(words: tuple[str, ...]) -> tuple[str, ...]:
    if [word.lower() for word in words] == ["balanced"]:
        return ("balanced",)
    with suppress(ValueError):
        if all(0 <= float(word) < 1e30 for word in words) and any(map(float, words)):
            return tuple(str(float(word)) for word in words)
    raise InputError(f"--class-weights must be `balanced`, or numbers from 0 and not all 0; not {','.join(words)!r}.")

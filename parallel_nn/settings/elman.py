"""The Elman network's settings. Those left open are filled in by `models/elman/defaults.py`."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Never

from parallel_nn.errors import InputError, setting
from parallel_nn.settings.model import ModelSettings, Open, Task
from parallel_nn.settings.options import option

MOST_LAYERS, MOST_MEMBERS = 256, 256


@dataclass(frozen=True, kw_only=True)
class ElmanSettings(ModelSettings[Open]):
    FORMAT_1: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("bidirectional", "differences", "anomalies", "augment"), False),
        **dict.fromkeys(("frame", "hop", "downsample"), 1),
        **dict.fromkeys(("stretch", "shift", "gain", "drift", "smoothing", "warmup"), 0),
        "cell": "elman",
        "radius": 0.9,
        "precision": "float32",
    }
    NETWORK: ClassVar[tuple[str, ...]] = (
        *("cell", "hidden", "bidirectional", "activation", "readout"),
        *("feed", "scale", "frame", "hop", "downsample", "differences", "anomalies"),
        "ensemble",
    )
    """The settings that say what the weights mean. Training cannot go on from weights that had others."""
    COMMON: ClassVar[tuple[str, ...]] = ("task", "batch", "lanes", "validation", "partition", "blocks")
    """The settings that all members of an ensemble have in common, since they learn from the same batches."""

    task: Literal["classify", "classify-steps", "regress", "forecast"] = option(
        "classify", "What the outputs are; classify-steps gives a class at each step."
    )

    # The network
    cell: Literal["elman", "gru", "lstm"] = option("elman", "The hidden units: Elman's, or gated ones.")
    hidden: tuple[int, ...] | Open = option(
        None,
        "Units in each layer and direction, from the input upward. Default: 128; 64 with frames; 32 in a forecast.",
        least=1,
        most=2**15,
        metavar="N[,N...]",
    )
    bidirectional: bool | Open = option(
        None, "Read each pattern in both directions. Default: above 64 steps, or 32 rows of an image."
    )
    causal: bool = option(False, "Take only defaults that can be streamed a step at a time.")
    activation: Literal["tanh", "logistic", "relu"] | Open = option(None, "Of Elman's cell. Default: tanh.")
    readout: Literal["last", "mean", "max", "both", "all"] | Open = option(
        None, "The states that the output reads; both is last and mean. Default: all for classes."
    )
    radius: float | Open = option(
        None, "The first recurrent weights are this times a rotation.", least=0, most=2, metavar="F"
    )

    ensemble: int = option(
        1, "Train this many networks, and average their answers.", least=1, most=MOST_MEMBERS, metavar="K"
    )
    members: str | None = option(
        None, 'Further networks of an ensemble, each by what it changes: [{"cell": "gru"}, ...].', metavar="JSON"
    )

    # What it sees
    feed: Literal["rows", "columns", "whole"] = option("rows", "What the network sees of an image at each step.")
    scale: Literal["standard", "unit"] | Open = option(
        None, "Inputs get zero mean and unit variance (the default), or the range 0 to 1."
    )
    frame: int | Open = option(
        None,
        "Steps of a sequence that the network sees at once; 1 for no frames. Default: 4 hops above 64 steps.",
        least=1,
        most=2**24,
        metavar="STEPS",
    )
    hop: int | Open = option(
        None, "Steps between frames. Default: a 32nd of the length.", least=1, most=2**24, metavar="STEPS"
    )
    downsample: int | Open = option(
        None, "Average this many steps into one. Default: to at most 24 a frame.", least=1, most=2**24, metavar="STEPS"
    )
    differences: bool | Open = option(None, "Also see each input's change. Default: with frames.")
    anomalies: bool | Open = option(
        None, "Also see each input less its training mean at that step. Default: with frames, at one length."
    )
    augment: bool | Open = option(
        None, "Distort each pattern anew whenever it is trained on. Default: for few images or long sequences."
    )
    stretch: float | Open = option(None, "Stretch a sequence by up to this share.", least=0, most=0.5, metavar="F")
    shift: float | Open = option(
        None, "Move a sequence or an image by up to this share of its size.", least=0, most=0.5, metavar="F"
    )
    gain: float | Open = option(None, "Scale a sequence's values by up to this share.", least=0, below=1, metavar="F")
    drift: float | Open = option(
        None,
        "Offset each input by up to this many times its level's spread within a class. Default: with classify-steps.",
        least=0,
        most=100,
        metavar="X",
    )

    # Learning
    rule: Literal["bptt", "elman"] | Open = option(
        None, "Back-propagation through time (the default), or Elman's, which takes the context as a plain input."
    )
    truncate: int | None = option(None, "Cut back-propagation through time every this many steps.", least=1)
    epochs: int | Open = option(None, "Passes over the patterns. Default: fewer for more patterns.", least=1)
    batch: int | Open = option(None, "Patterns a step. Default: 16 to 512, by the number of patterns.", least=1)
    optimizer: Literal["muon", "adam", "sgd"] | Open = option(None, "Default: muon where a step repays it, else adam.")
    learning_rate: float | Open = option(
        None, "Default: by the optimiser, the batch and the sizes.", above=0, most=1e30
    )
    momentum: float | Open = option(None, "The momentum, or Adam's first beta. Default: 0.9.", least=0, below=1)
    schedule: Literal["linear", "cosine", "constant"] | Open = option(
        None, "The learning rate over time. Default: linear with muon, else cosine."
    )
    warmup: int | Open = option(None, "Steps over which the learning rate first rises.", least=0, metavar="STEPS")
    clip: float | Open = option(None, "The gradient's largest norm; 0 does not clip. Default: 1.", least=0, most=1e30)
    weight_decay: float | Open = option(
        None, "Each step shrinks the weights by this times the learning rate. Default: 0.1; 0 with sgd.", least=0
    )
    precision: Literal["float32", "bfloat16"] | Open = option(
        None, "Of the products in training. Default: bfloat16 for classes, where products are most of a step."
    )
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
        if isinstance(self.hidden, tuple) and not 1 <= len(self.hidden) <= MOST_LAYERS:
            raise InputError(f"{setting('hidden')} must give 1 to {MOST_LAYERS} layers, not {len(self.hidden)}.")
        for name in ("class_weights", "smoothing"):
            if getattr(self, name) and not self.classifies:
                raise InputError(
                    f"{setting(name)} needs classes, and {setting('task')} {self.task} has none. Leave it out."
                )
        if self.class_weights:
            object.__setattr__(self, "class_weights", _class_weights(self.class_weights))
        changes = self.member_changes
        object.__setattr__(self, "members", json.dumps(changes, sort_keys=True) if changes else None)
        object.__setattr__(self, "ensemble", max(self.ensemble, 1 + len(changes)))

    @property
    def member_changes(self) -> list[dict[str, Any]]:
        """For each unlike network after the first, the settings that it changes."""
        try:
            changes = [dict(each.items()) for each in json.loads(self.members or "[]")]
        except (ValueError, TypeError, AttributeError):
            example = '[{"cell": "gru"}, {"hidden": 32}]'
            raise InputError(f"{setting('members')} must be a JSON list such as {example}.") from None
        if len(changes) >= MOST_MEMBERS:
            raise InputError(f"{setting('members')} may give at most {MOST_MEMBERS - 1} networks.")
        own = self.kinds().keys() - {*self.COMMON, "seed", "ensemble", "members"}
        if wrong := [name for each in changes for name in each if name not in own]:
            raise InputError(
                f"{setting('members')} names {wrong[0]!r}, which is no setting that members can differ in."
            )
        return changes

    @property
    def purpose(self) -> Task:
        return self.task

    @property
    def classifies(self) -> bool:
        return self.task.startswith("classify")


Resolved = ElmanSettings[Never]
"""The settings with every default filled in."""


def _class_weights(words: tuple[str, ...]) -> tuple[str, ...]:
    if [word.lower() for word in words] == ["balanced"]:
        return ("balanced",)
    with suppress(ValueError):
        if all(0 <= float(word) < 1e30 for word in words) and any(map(float, words)):
            return tuple(str(float(word)) for word in words)
    given = ",".join(words)
    raise InputError(f"{setting('class_weights')} must be `balanced`, or numbers from 0 and not all 0; not {given!r}.")

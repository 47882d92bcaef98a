"""How a trained memory is probed."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.errors import InputError, setting
from parallel_nn.settings.options import Settings, option


@dataclass(frozen=True, kw_only=True)
class AttentionSettings(Settings):
    """The synergetic computer's dynamics, which also decide what it predicts."""

    attention: tuple[str, ...] = option(
        (), "Synergetic: attention to a class, 1 unless given. At 0 or less it never wins.", metavar="CLASS=VALUE"
    )
    reject: float | None = option(
        None, 'Synergetic: answer "unknown" when the residual is above this.', least=0, most=1, metavar="RESIDUAL"
    )
    competition: float = option(1.0, "Synergetic: how strongly the classes suppress each other (B).", above=0, most=100)
    saturation: float = option(1.0, "Synergetic: what limits the winner's growth (C).", above=0, most=100)


@dataclass(frozen=True, kw_only=True)
class RecallSettings(AttentionSettings):
    noise: float = option(0.0, "Share of each probe's pixels to flip first.", least=0, most=1, metavar="F")
    occlude: float = option(0.0, "Share of each probe to hide behind a rectangle.", least=0, most=1, metavar="F")
    seed: int = option(0, "Seed of the noise and of the order of updates.", least=0, below=2**63)
    update: Literal["asynchronous", "synchronous"] = option(
        "asynchronous", "Hopfield: one neuron after another, or all at once."
    )
    temperature: float = option(
        0.0, "Hopfield: make random updates at this temperature, then settle.", least=0, most=1e6
    )
    sweeps: int | None = option(
        None,
        "Hopfield: sweeps at a temperature (20), or with banded thresholds (40).",
        least=1,
        most=10_000,
    )
    scene: int | None = option(None, "Synergetic: find up to this many classes in each probe.", least=1, metavar="K")
    oscillate: bool = option(False, "Synergetic: let attention tire, so that perception of a probe alternates.")

    @property
    def corrupts(self) -> bool:
        return self.noise > 0 or self.occlude > 0

    def check_for(self, model: str) -> None:
        """Refuse a setting that would have no effect on this model."""
        owners = {
            "hopfield": ("update", "temperature", "sweeps"),
            "synergetic": (*AttentionSettings.kinds(), "scene", "oscillate"),
        }
        if model not in owners:
            raise InputError(f"Only hopfield and synergetic models recall, and this one is {model}. Use predict.")
        for owner, names in owners.items():
            for name in names:
                if owner != model and getattr(self, name) != getattr(RecallSettings, name):
                    raise InputError(f"{setting(name)} is for {owner} models, and this one is {model}. Leave it out.")

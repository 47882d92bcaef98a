"""What a synergetic computer can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.memory import MemorySettings
from parallel_nn.settings.model import Open
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class SynergeticSettings(MemorySettings[Open]):
    prototypes: Literal["mean", "melt"] = option(
        "melt", "Adjoint vectors of the class means, or of all images, added up within each class."
    )
    features: Literal["pixels", "fourier"] = option(
        "pixels", "What is compared: the pixels, or Fourier magnitudes, which a shift does not change."
    )
    ridge: float | Open = option(None, "Damping of the adjoint vectors; 1 for melt and 0 for mean.", least=0)

"""What the models that are solved from the classes' moments can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.model import ModelSettings, Open
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class MomentSettings(ModelSettings[Open]):
    form: Literal["scatter", "gram"] | Open = option(
        None, "Solve from products of features (scatter) or of patterns (gram). Left out, whichever are fewer."
    )

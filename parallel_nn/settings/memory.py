"""What both associative memories can be told."""

from dataclasses import dataclass

from parallel_nn.settings.model import ModelSettings, Open
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class MemorySettings(ModelSettings[Open]):
    memory: float | None = option(
        None, "Refuse weights that need more than this on a rank; 4 or half the job's.", above=0, metavar="GB"
    )

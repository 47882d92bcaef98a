"""How a job runs. None of this changes the weights."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.options import Settings, option


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    reduce: Literal["auto", "tree", "star", "sharded"] = option(
        "auto", "How partial results are summed: on the way to the master, by all ranks in slices, or as is fastest."
    )
    dedicated_master: bool = option(False, "The master takes no patterns: it only reduces and updates.")
    balance: bool = option(True, "Move lanes from slow ranks to faster ones between epochs.")
    checkpoint_every: float | None = option(
        None, "Time between checkpoints. Default: 10 s, or 100 times what a save takes.", least=0, metavar="SECONDS"
    )
    timeout: float = option(120.0, "End the job when a rank has been silent this long.", least=1, metavar="SECONDS")

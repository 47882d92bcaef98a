"""What a speed-up study and a plan can be told."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from parallel_nn.errors import InputError, flag, setting
from parallel_nn.settings.options import Settings, option
from parallel_nn.settings.running import RunSettings

MOST_RANKS = 2**16
RECALL_NOISE = 0.1
"""The share of each probe's pixels that a study of recall flips."""

Route = Literal["auto", "tree", "star", "sharded"]

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ns": 1e-9}
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_BYTES = {"B": 1, "Bps": 1, "b": 1 / 8, "bps": 1 / 8, "bit": 1 / 8}
_BYTES_PER_SECOND = {
    spelled + unit + per_second: factor * size
    for prefix, factor in _PREFIXES.items()
    for spelled in (prefix, prefix.capitalize())
    for unit, size in _BYTES.items()
    for per_second in ("", "/s")
}


@dataclass(frozen=True, kw_only=True)
class StudySettings(Settings):
    ranks: tuple[int, ...] | None = option(
        None,
        "Rank counts, such as 2,4,8 or 1-6; the sequential run is always added. Default: up to the usable cores.",
        least=1,
        most=MOST_RANKS,
        metavar="N[,N...]",
    )
    repeats: int = option(5, "Timed runs of each point.", least=1, most=1000)
    steps: int | None = option(
        None, "End each run after this many steps, or chunks of probes. Default: a second's worth or more.", least=1
    )
    target_accuracy: float | None = option(
        None, "Find the shortest training that reaches this test accuracy.", above=0, most=1, metavar="F"
    )
    batch: tuple[int, ...] | None = option(None, "The batches to compare.", least=1, metavar="N[,N...]")
    phase: Literal["store", "recall"] | None = option(
        None, "What to time of a Hopfield network. Default: store, or recall if its rule is dense."
    )
    weak: bool = option(False, "Weak scaling: the patterns and the batch grow with the ranks.")
    patterns_per_rank: int | None = option(
        None, f"For {setting('weak')}. Default: all patterns, divided by the largest rank count.", least=1
    )
    reduce: tuple[Route, ...] | None = option(
        None, "The routes to compare: tree, star, sharded, or auto, which is the default.", metavar="NAME[,NAME...]"
    )
    partition: tuple[Literal["patterns", "neurons", "layers", "grid"], ...] | None = option(
        None, "The partitions to compare. Default: the model's choice.", metavar="NAME[,NAME...]"
    )
    dedicated_master: tuple[Literal["no", "yes"], ...] = option(("no",), "Whether the master takes no patterns.")
    launcher: str | None = option(
        None,
        "What starts the ranks, such as 'srun --mpi=pmi2'. It is given -n, or fills in {ranks}.",
        metavar="COMMAND",
    )
    hostfile: str | None = option(None, "Have mpiexec start the ranks on these hosts.", metavar="FILE")
    timeout: float = option(RunSettings.timeout, "Fail a point that is silent this long.", least=1, metavar="SECONDS")

    def __post_init__(self) -> None:
        if isinstance(self.ranks, str):
            object.__setattr__(self, "ranks", _counts(self.ranks))
        super().__post_init__()
        for name in ("ranks", "reduce", "partition", "dedicated_master", "batch"):
            if getattr(self, name) == ():
                raise InputError(f"{flag(name)} is empty. Give at least one value, or leave it out.")
        if self.patterns_per_rank and not self.weak:
            raise InputError(
                f"--patterns-per-rank sizes a study of weak scaling. Add {setting('weak')}, or leave it out."
            )
        target = setting("target_accuracy")
        if len(self.batch or ()) > 1 and not self.target_accuracy:
            raise InputError(f"Batches learn differently, so they compare only at one accuracy. Add {target}.")
        if self.target_accuracy and self.weak:
            raise InputError(f"{setting('weak')} trains on a part of the data. Leave it out, or {target}.")
        if self.phase == "recall" and (unused := self.setting_of_training):
            raise InputError(f"Recall only shares out its probes. Leave out {setting(unused)}, or {setting('phase')}.")

    @property
    def setting_of_training(self) -> str | None:
        """One that was given, and that would mean nothing to recall."""
        names = ("weak", "reduce", "partition", "dedicated_master")
        return next((name for name in names if getattr(self, name) != getattr(StudySettings, name)), None)


@dataclass(frozen=True, kw_only=True)
class PlanSettings(Settings):
    max_ranks: int = option(1024, "The most ranks that the cluster would give.", least=1, most=MOST_RANKS, metavar="P")
    cores_per_node: int | None = option(None, "Default: as on the study's first host.", least=1, metavar="C")
    latency: str | None = option(
        None, "Of a message between nodes, such as 50us. Default: as measured.", metavar="TIME"
    )
    bandwidth: str | None = option(None, "Between nodes, such as 1Gbit or 125MB. Default: as measured.", metavar="RATE")
    lanes: int | None = option(None, "Predict for this many lanes, and not the study's.", least=1, most=MOST_RANKS)
    batch: int | None = option(None, "Predict for this batch, and not the study's.", least=1)
    epochs: int | None = option(None, "Predict for this many epochs. Default: as `train` would take.", least=1)
    blocks: int | None = option(None, "Predict for this many blocks of neurons.", least=1, most=MOST_RANKS)
    reduce: Route = option("auto", "Predict for this route; auto takes the fastest.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.network()

    def network(self) -> tuple[float | None, float | None]:
        """The latency in seconds and the bandwidth in bytes a second, where they were given."""
        latency = _quantity("latency", self.latency, _SECONDS, "50us or 0.2ms")
        bandwidth = _quantity("bandwidth", self.bandwidth, _BYTES_PER_SECOND, "1Gbit or 125MB")
        if bandwidth is not None and bandwidth < 1:
            raise InputError(f"--bandwidth must be at least a byte a second, not {self.bandwidth!r}.")
        return latency, bandwidth


def _counts(text: str) -> list[int]:
    counts: list[int] = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= MOST_RANKS:
            raise InputError(f"--ranks must list counts from 1 to {MOST_RANKS}, such as 1,2,4 or 1-8; not {text!r}.")
        counts += range(int(span[1]), int(span[2] or span[1]) + 1)
    return counts


def _quantity(name: str, text: str | None, units: Mapping[str, float], examples: str) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*((?:\d{1,20}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(\S*)\s*", text)
    if not found or found[2] not in units:
        raise InputError(f"{flag(name)} must be a number with its unit, such as {examples}; not {text!r}.")
    return float(found[1]) * units[found[2]]

"""The names of a study's points."""

from __future__ import annotations

from typing import Any, NamedTuple

from parallel_nn.models.model import Model


class Cut(NamedTuple):
    """The settings that cut a model for ranks. All points of one cut have the same weights."""

    partition: str
    lanes: int
    blocks: int | None
    batch: int | None = None
    """Set where a study compares batches. Otherwise the batch is among the study's settings."""

    @classmethod
    def of(cls, model: Model, batch: int | None = None) -> Cut:
        partition = getattr(model.settings, "partition", "patterns")  # most models split nothing else
        blocks = getattr(model.settings, "blocks", None) if partition in ("neurons", "grid") else None
        return cls(partition, model.plan.lanes, blocks, batch)

    def settings(self) -> dict[str, Any]:
        """By name. None gives a setting its default."""
        return {name: value for name, value in self._asdict().items() if name != "batch" or value}

    def describe(self) -> str:
        counts = [] if self.partition == "neurons" else [(self.lanes, "lane")]
        counts += [(self.blocks, "block")] if self.blocks else []
        return " x ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts)


class Case(NamedTuple):
    """One point of a study. `Case(cut)` is the sequential run of that cut."""

    cut: Cut
    ranks: int = 1
    reduce: str = "tree"
    """As it was asked for, so it may be "auto". Each run records the route that it took."""
    dedicated_master: bool = False
    size: int = 1
    """In weak scaling, how many times the sequential problem this is."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Case:
        cut = Cut(stored["partition"], stored["lanes"], stored["blocks"], stored.get("batch"))
        return cls(cut, *(stored[name] for name in cls._fields[1:]))

    def to_json(self) -> dict[str, Any]:
        return {**self.cut._asdict(), **dict(zip(self._fields[1:], self[1:], strict=True))}

    @property
    def sequential(self) -> Case:
        """The run whose weights this one must give."""
        return Case(self.cut, size=self.size)

    def describe(self) -> str:
        batch = f", batch {self.cut.batch}" * bool(self.cut.batch)
        if self.ranks == 1:
            size = f" of size {self.size}" * (self.size > 1)
            return f"the sequential run{size} ({self.cut.partition}, {self.cut.describe()}{batch})"
        master = ", dedicated master" * self.dedicated_master
        return f"{self.ranks} ranks ({self.cut.partition}, {self.reduce}{master}{batch})"

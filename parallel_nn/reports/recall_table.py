"""A recall as a table with a row for each probe, and as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.data.dataset import Loaded
from parallel_nn.jobs.assessing import UNKNOWN
from parallel_nn.models.model import Recaller
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.storage.files import publishing


@dataclass(frozen=True)
class Recalled:
    """A loaded memory, and what `jobs.recalling.recall` found in detail for some data."""

    model: Recaller
    data: Loaded
    settings: RecallSettings
    found: Arrays

    @property
    def names(self) -> list[str]:
        """The classes by number, -1 included."""
        return [*map(str, self.data.classes), UNKNOWN]

    def columns(self) -> dict[str, Sequence[Any]]:
        """A row for each probe."""
        found, names = self.found, self.names
        columns: dict[str, Sequence[Any]] = {"id": list(self.data.ids)}
        columns["outcome"] = [self.model.outcomes[number] for number in found["outcome"].tolist()]
        if self.model.problem.classes:
            columns["prediction"] = [names[number] for number in found["prediction"].tolist()]
        if "scene" in found:
            columns["scene"] = [" + ".join(names[number] for number in row if number >= 0) for row in found["scene"]]
        plain = ("match", "exact", "sweeps", "energy", "residual", "switches", "dominance")
        return columns | {name: found[name].tolist() for name in plain if name in found}


def write_arrays(path: Path, recalled: Recalled) -> None:
    """An .npz with "x", "probe" and the table's columns; the synergetic computer adds its "order_parameters"."""
    arrays: dict[str, Any] = {name: np.array(values) for name, values in recalled.columns().items()}
    arrays |= {name: recalled.found[name] for name in ("x", "probe", "order_parameters") if name in recalled.found}
    with publishing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)

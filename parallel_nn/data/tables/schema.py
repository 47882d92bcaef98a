"""How a table is read: decided once, from the training data, and stored with the model or the prepared file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Names = tuple[str, ...]
Rows = Literal["patterns", "steps", "series", "signals"]
"""What a row is: a pattern, a step of a recording, a step of one series, or a label and a whole sequence."""


@dataclass(frozen=True)
class Schema:
    rows: Rows
    columns: Names
    """All of them, used or not, in the order of the file."""
    headed: bool = True
    # The columns' roles. One that has none is not used.
    inputs: Names = ()
    target: Names = ()
    """For classes, several are one label in one-hot form."""
    known: Names = ()
    """A forecast's inputs are its targets, then any that are known up to now, and then these, which are known ahead."""
    sequence: Names = ()
    time: Names = ()
    group: Names = ()
    ignore: Names = ()
    # Their types.
    texts: Names = ()
    """The inputs that are categories; the others are numbers."""
    units: tuple[tuple[str, str], ...] = ()
    """Columns of numbers, each with the unit that its cells end in."""
    # What later files are taken to share with this one, where they do not show otherwise.
    decimal: str = "point"
    date_format: str | None = None
    missing: Names = ()
    """Codes that stand for no value."""
    preamble: Names = ()
    """The cells of the rows between the header and the data, such as units."""
    is_log: bool = False

    @property
    def free(self) -> list[str]:
        """The columns that may be inputs."""
        taken = {*self.target, *self.sequence, *self.time, *self.group, *self.ignore}
        return [name for name in self.columns if name not in taken]

    def summary(self) -> str:
        """What the user is told, with every input column in it."""
        roles = {role: getattr(self, role) for role in ("target", "sequence", "time", "group")}
        other, used = set(self.texts), {*self.inputs, *(name for names in roles.values() for name in names)}
        parts = {
            "Inputs": tuple(name for name in self.inputs if name not in other),
            "Inputs of categories": self.texts,
            **{role.capitalize(): names for role, names in roles.items()},
            "Known ahead": self.known,
            "Not used": tuple(name for name in self.columns if name not in used),
        }
        row = {"patterns": "a pattern", "signals": "a sequence"}.get(self.rows, "a step")
        return f"Each row is {row}." + "".join(f" {part}: {_brief(names)}." for part, names in parts.items() if names)


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def _brief(names: Names) -> str:
    """The names, with a run of over ten numbered ones as 'pixel1' to 'pixel784'."""
    runs: list[list[str]] = []
    for name in names:
        stem, last = name.rstrip("0123456789"), runs[-1][-1] if runs else ""
        if 0 < len(name) - len(stem) < 9 and last == f"{stem}{int(name[len(stem) :]) - 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(f"{run[0]!r} to {run[-1]!r}" if len(run) > 10 else ", ".join(map(repr, run)) for run in runs)

"""A sweep's folder: what is searched, and a file for each finished training, from which the search goes on."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.storage import files
from parallel_nn.storage.claims import Claim

FORMAT_VERSION = 1
BEST, TABLE, PAGE, DESCRIPTION = FILES = ("best.h5", "trials.csv", "index.html", "sweep.json")
TRAININGS = "trainings"
_NAME = "trial-{}-fold-{}-seed-{}-part-{}.npz"


class Fit(NamedTuple):
    """One training of one trial. All but `part` count from 0."""

    trial: int
    fold: int
    seed: int
    part: int
    """It trains for one part in so many of its epochs."""


@dataclass(frozen=True)
class Losses:
    """Sums over the validation patterns. A pattern's loss is 1 for a wrong class, or its squared error."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    brier: float = 0.0
    """The squared error of the probabilities, if the model gives any."""


@dataclass(frozen=True)
class Outcome:
    """How a training ended, and where and when it ran."""

    losses: Losses
    reason: str | None
    """Why it has no score."""
    seconds: float
    ended: float
    """Seconds after the first training of its job began."""
    job: str
    """Tells apart the launches that worked on one sweep."""
    workers: int
    """Of that job."""


class SweepFolder(NamedTuple):
    path: Path

    def open(self, description: Mapping[str, object], overwrite: bool) -> None:
        """Make sure that all in the folder belongs to the search that is described."""
        wanted, stored = json.dumps({"format_version": FORMAT_VERSION, **description}), self.path / DESCRIPTION
        if stored.exists() and not overwrite:
            self._require_same(json.loads(wanted))
        else:
            for name in FILES:
                files.require_writable(self.path / name, overwrite=overwrite)
            trainings = (self.path / TRAININGS).glob(_NAME.format(*"****"))
            for path in [*(self.path / name for name in (BEST, TABLE, PAGE)), *trainings]:
                path.unlink(missing_ok=True)
            with files.publishing(stored) as temporary:
                temporary.write_text(wanted)
        with files.making_folder(self.path / TRAININGS):
            files.require_writable(self._file(Fit(0, 0, 0, 1)), overwrite=True)

    def _require_same(self, wanted: Mapping[str, object]) -> None:
        way_out = f"Give another {setting('out')}, or start anew with {setting('overwrite')}."
        try:
            stored = dict(json.loads((self.path / DESCRIPTION).read_bytes()))
        except (OSError, ValueError, TypeError):
            raise InputError(f"{self.path / DESCRIPTION} is damaged, or is not a sweep's. {way_out}") from None
        if differing := [name.replace("_", " ") for name in wanted if stored.get(name) != wanted[name]]:
            raise InputError(f"{self.path} holds another sweep, which differs in: {', '.join(differing)}. {way_out}")

    def keep(self, fit: Fit, outcome: Outcome, answers: Mapping[str, Array], claim: Claim) -> None:
        (self.path / TRAININGS).mkdir(exist_ok=True)
        with files.publishing(self._file(fit), claim) as temporary:
            np.savez(temporary, allow_pickle=False, outcome=json.dumps(asdict(outcome)), **answers)

    def outcome(self, fit: Fit) -> Outcome | None:
        """None for a training that is still to be done, as one whose file is damaged is."""
        try:
            with zipfile.ZipFile(self._file(fit)) as archive:
                if archive.testzip():
                    return None
                stored = json.loads(str(np.load(archive.open("outcome.npy"))))
            return Outcome(**stored | {"losses": Losses(**stored["losses"])})
        except (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None

    def answers(self, fit: Fit) -> Arrays:
        """What a training answered for its validation patterns."""
        with np.load(self._file(fit)) as stored:
            return {name: stored[name] for name in stored if name != "outcome"}

    def _file(self, fit: Fit) -> Path:
        return self.path / TRAININGS / _NAME.format(fit.trial + 1, fit.fold + 1, fit.seed + 1, fit.part)

"""Whether a job may go on from a run file."""

import hashlib
from dataclasses import asdict
from pathlib import Path

from parallel_nn.errors import InputError, flag
from parallel_nn.models.patterns import Patterns
from parallel_nn.storage.runs import Run

_WAY_OUT = "Resume with the same, or start anew with --overwrite."


def data_digest(patterns: Patterns) -> str:
    """A digest of the training patterns, which is the same whatever file they came from."""
    count = max(1, (1 << 20) * len(patterns) // max(1, patterns.nbytes))
    digest = hashlib.sha256()
    for first in range(0, len(patterns), count):
        part = patterns.select(slice(first, first + count)).gather()
        for values in (part.x, part.y, part.starts):
            digest.update(b"" if values is None else values.reshape(-1).data)
    return digest.hexdigest()


def require_same(path: Path, earlier: Run, run: Run) -> None:
    """Refuse, by name, anything that differs between a checkpoint and the run that would continue it."""
    if earlier.model != run.model:
        raise InputError(f"{path} holds a {earlier.model} model, not {run.model}. {_WAY_OUT}")
    _require_settings(path, asdict(earlier.encoding.settings), asdict(run.encoding.settings))
    _require_settings(path, {"seed": earlier.settings.seed}, {"seed": run.settings.seed})
    if (earlier.log.data_sha256, earlier.encoding.classes) != (run.log.data_sha256, run.encoding.classes):
        counts = earlier.problem.patterns, run.problem.patterns
        how = "their values or labels differ" if counts[0] == counts[1] else "{:,} then, {:,} now".format(*counts)
        raise InputError(f"{path} was trained on other data ({how}). {_WAY_OUT}")
    _require_settings(path, asdict(earlier.settings), asdict(run.settings))


def _require_settings(path: Path, before: dict, now: dict) -> None:
    changed = [name for name in now if before[name] != now[name]]
    if "epochs" in changed and (now["epochs"] or 0) > (before["epochs"] or 0):
        changed.remove("epochs")
    if changed:
        changes = "; ".join(f"{flag(name)} was {_typed(before[name])}, not {_typed(now[name])}" for name in changed)
        raise InputError(f"{path} was trained with other settings: {changes}. Only --epochs may grow. {_WAY_OUT}")


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else "left out" if value is None else str(value)

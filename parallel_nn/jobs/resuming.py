"""Going on from a run file: with which settings and data, whether that is allowed, and what a finished one needs."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from parallel_nn.cluster.events import Listener, Note
from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Loaded
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs import assessing, prediction
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.storage.runs import Run, Sources, write_run

_WAY_OUT = f"Resume with the same, or start anew with {setting('overwrite')}."


def data_digest(patterns: Patterns) -> str:
    """A digest of the training patterns, which is the same whatever file they came from."""
    count = max(1, (1 << 20) * len(patterns) // max(1, patterns.nbytes))
    digest = hashlib.sha256()
    for first in range(0, len(patterns), count):
        part = patterns.select(slice(first, first + count)).gather()
        for values in (part.x, part.y, part.starts):
            digest.update(b"" if values is None else values.reshape(-1).data)
    return digest.hexdigest()


def reading_left_open(earlier: Run, given: Mapping[str, Any], chosen: DataSettings) -> dict[str, Any]:
    """The checkpoint's data settings that are not `given`, where the reader has now `chosen` otherwise."""
    begun = asdict(earlier.encoding.settings)
    return {name: old for name, old in begun.items() if name not in given and old not in (None, getattr(chosen, name))}


def require_same(path: Path, earlier: Run, run: Run) -> None:
    """Refuse, by name, anything that differs between a checkpoint and the run that would continue it."""
    if earlier.model != run.model:
        raise InputError(f"{path} holds a {earlier.model} model, not {run.model}. {_WAY_OUT}")
    before, now = asdict(earlier.encoding.settings), asdict(run.encoding.settings)
    same_data = _fingerprint(earlier) == _fingerprint(run)
    if same_data:  # a later version may have a name for what an earlier one did without one
        before |= {name: now[name] for name, value in before.items() if value is None}
    require_settings(path, before, now)
    require_settings(path, {"seed": earlier.settings.seed}, {"seed": run.settings.seed})
    if not same_data:
        require_settings(path, *({"validation": asdict(each.settings).get("validation")} for each in (earlier, run)))
        counts = earlier.problem.patterns, run.problem.patterns
        how = "their values or labels differ" if counts[0] == counts[1] else "{:,} then, {:,} now".format(*counts)
        raise InputError(f"{path} was trained on other data ({how}). {_WAY_OUT}")
    require_settings(path, asdict(earlier.settings), asdict(run.settings))


def rescored(
    path: Path, finished: Run, test: Loaded | None, sources: Sources, placement: Placement | None, listener: Listener
) -> Run:
    """A finished run with its score on the test data of this job, and with none if this job has none.

    The file is written only to take a new score.
    """
    listener(Note(f"{path} is finished already."))
    figures = {
        name: value
        for name, value in finished.figures.items()
        if not name.startswith("test_") and "baseline" not in name
    }
    run = replace(finished, figures=figures, assessment=None, mistakes=None, sources=sources)
    if test is None or test.patterns.y is None:
        return run
    answers = prediction.predict(prediction.loaded(run), test.patterns, placement, listener, ["prediction"])
    assessing.record(run, test, answers["prediction"])
    if run.assessment != finished.assessment or finished.sources not in (Sources(), sources):
        write_run(path, run)
    return run


def _fingerprint(run: Run) -> tuple[str, list[str]]:
    return run.log.data_sha256, [str(label) for label in run.encoding.classes]


def require_settings(path: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    changed = [name for name in now if before[name] != now[name]]
    if "epochs" in changed and (now["epochs"] or 0) > (before["epochs"] or 0):
        changed.remove("epochs")
    if changed:
        changes = "; ".join(f"{setting(name)} was {_typed(before[name])}, not {_typed(now[name])}" for name in changed)
        rule = f"Only {setting('epochs')} may grow."
        raise InputError(f"{path} was trained with other settings: {changes}. {rule} {_WAY_OUT}")


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else "left out" if value is None else str(value)

"""A study for a caller who wants only its figures."""

import tempfile
from pathlib import Path

from parallel_nn.cluster.events import Listener, ignore
from parallel_nn.data.dataset import Split
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.study import StudySettings
from parallel_nn.storage.studies import Record
from parallel_nn.studies.summary import summarise
from parallel_nn.studies.sweep import Sweep


def quick_study(
    model: str, settings: ModelSettings, data: Split, study: StudySettings | None = None, tell: Listener = ignore
) -> Record:
    """The object that `study --json` prints, from a study in a temporary folder. By default it has three rounds."""
    with tempfile.TemporaryDirectory(prefix="parallel_nn-") as folder:
        sweep = Sweep(study or StudySettings(repeats=3), Path(folder), tell=tell)
        sweep.run(model, settings, data)
        sweep.require_no_failure()
        return summarise(Path(folder))

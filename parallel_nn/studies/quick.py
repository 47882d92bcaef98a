"""A study for a caller who wants only its figures."""

import tempfile
from pathlib import Path

from parallel_nn.cluster.events import Listener, ignore
from parallel_nn.data.dataset import Split
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.study import StudySettings
from parallel_nn.studies.analysis.figures import Summary
from parallel_nn.studies.analysis.summary import summarise
from parallel_nn.studies.measure.runner import StudyRunner


def quick_study(
    model: str, settings: ModelSettings, data: Split, study: StudySettings | None = None, tell: Listener = ignore
) -> Summary:
    """The figures of a study in a temporary folder. By default it has three rounds."""
    with tempfile.TemporaryDirectory(prefix="parallel_nn-") as folder:
        runner = StudyRunner(study or StudySettings(repeats=3), Path(folder), tell=tell)
        runner.run(model, settings, data)
        runner.require_no_failure()
        return summarise(Path(folder))

"""Where a run went wrong. A run file holds no test patterns, so they are read from the data again."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from parallel_nn.cluster.running import Placement
from parallel_nn.data.loading import load_like, load_training
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs import prediction
from parallel_nn.jobs.training import validation_share
from parallel_nn.models.patterns import Array
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.words import changed
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import ClassScores, Mistakes, TargetErrors

MOST_SHOWN = 24


class Gallery(NamedTuple):
    """A few mistakes, evenly spaced among all of them."""

    numbers: list[int]
    """Their places in `Run.mistakes`."""
    pictures: Array | None = None
    """In uint8, as the model saw them."""
    remark: str = ""
    """Why images are not shown."""


class Answers(NamedTuple):
    """Real-valued test targets and what the model makes of them, each (answers, outputs)."""

    truth: Array | None = None
    prediction: Array | None = None
    remark: str = ""
    """Why there are none."""


def recorded_place(run: Run, run_file: Path) -> str:
    """Where the test patterns came from."""
    source = run.sources.test or run.sources.data or ""
    if not Path(source).exists() and (run_file.parent / source).exists():  # the two were moved together
        return str(run_file.parent / source)
    return source


def regression_answers(run: Run, run_file: Path, data: str | None) -> Answers:
    """From `data`, which must then give the recorded error; or else from the recorded place, if that does."""
    if not isinstance(run.assessment, TargetErrors):
        if data:
            raise InputError(f"{run_file} was not tested, so it has no answers to show. Leave out {setting('data')}.")
        return Answers()
    try:
        if not data and not run.sources.data:
            raise InputError("The run does not record where its data was.")
        return _answers(run, run.assessment, data or recorded_place(run, run_file))
    except InputError as error:
        if data:
            raise
        way_out = f"Give the test data with {setting('data')}."
        return Answers(remark=f"Prediction cannot be plotted against truth. {error.message} {way_out}")


def _answers(run: Run, recorded: TargetErrors, source: str) -> Answers:
    model, holdout = prediction.loaded(run), run.sources.holdout
    if holdout:
        split = run.sources.split or run.encoding.settings.split
        reading = DataSettings.pick(changed(run.encoding.settings) | {"holdout": holdout, "split": split})
        test = load_training(source, reading, "regress", run.settings.seed, None, validation_share(run.settings)).test
        assert test is not None
    else:
        test = load_like(source, run.encoding, "required", model.any_length)
    differs = InputError(f"{source} is not the data that was tested on: it does not give the recorded error.")
    if len(test.patterns) != recorded.patterns or test.patterns.shape[1:] != run.problem.shape[1:]:
        raise differs
    if not model.any_length and test.patterns.shape != run.problem.shape:
        raise differs
    answers = prediction.predict(model, test.patterns, Placement(), wanted=["prediction"])["prediction"]
    truth = test.patterns.targets.reshape(-1, test.patterns.targets.shape[-1])
    if answers.size != truth.size:
        raise differs
    answers = answers.reshape(truth.shape)
    if not np.isclose(np.sqrt(np.mean((answers - truth) ** 2)), recorded.rmse, rtol=1e-4, atol=0):
        raise differs
    return Answers(truth, answers)


def gallery(run: Run, run_file: Path, data: str | None) -> Gallery:
    """Pictures come from `data`, which must then hold them; or else from where the test patterns were, if they can."""
    mistakes, is_images = run.mistakes, run.encoding.kind == "images"
    if data and not (is_images and run.assessment):
        raise InputError(f"{run_file} was not tested on images, so it has none to show. Leave out {setting('data')}.")
    if mistakes is None:
        return Gallery([])
    count = min(len(mistakes.truth), MOST_SHOWN)
    numbers = [place * len(mistakes.truth) // count for place in range(count)]
    if mistakes.pictures is not None or not is_images:
        return Gallery(numbers, None if mistakes.pictures is None else mistakes.pictures[numbers])
    if data:
        return Gallery(numbers, _pictures(run, mistakes, numbers, data))
    source = recorded_place(run, run_file)
    try:
        return Gallery(numbers, _pictures(run, mistakes, numbers, source))
    except InputError as error:
        way_out = f"Give the test images with {setting('data')}."
        return Gallery(numbers, remark=f"The misclassified images cannot be shown. {error.message} {way_out}")


def _pictures(run: Run, mistakes: Mistakes, numbers: list[int], source: str) -> Array:
    assert isinstance(run.assessment, ClassScores)
    data = load_like(source, run.encoding, "required")
    places = {name: place for place, name in enumerate(data.ids)}
    labels, picks = data.patterns.targets, []
    for number in numbers:
        name, label = mistakes.id_of(number), run.assessment.classes[mistakes.truth[number]]
        if name not in places or str(data.classes[labels[places[name]]]) != str(label):
            raise InputError(f"{source} is not the data that was tested on: it has no image {name} of class {label}.")
        picks.append(places[name])
    patterns = data.patterns.select(np.array(picks)).gather()
    if patterns.starts is not None:
        raise InputError(f"The images of {source} differ in size.")
    x = patterns.x.astype(np.float32)
    return ((x - x.min()) * (255 / (np.ptp(x) or 1))).astype(np.uint8)

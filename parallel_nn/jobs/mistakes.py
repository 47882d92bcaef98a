"""Pictures of a run's mistakes. A run file holds only their ids, so they are read from the data again."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import ClassScores, Mistakes

MOST_SHOWN = 24


class Gallery(NamedTuple):
    """A few mistakes, evenly spaced among all of them."""

    numbers: list[int]
    """Their places in `Run.mistakes`."""
    pictures: Array | None = None
    """In uint8, as the model saw them."""
    remark: str = ""
    """Why images are not shown."""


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
    source = run.sources.test or run.sources.data or ""
    if not Path(source).exists() and (run_file.parent / source).exists():  # the two were moved together
        source = str(run_file.parent / source)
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

"""The synergetic computer on the ORL faces: images 1 to 5 of each person train, and 6 to 10 test.

Usage: python experiments/synergetic_faces/run.py orl-faces
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from parallel_nn.cluster.running import Placement
from parallel_nn.data.loading import Split, load_training
from parallel_nn.jobs.prediction import loaded
from parallel_nn.jobs.recalling import recall
from parallel_nn.jobs.training import train
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.settings.synergetic import SynergeticSettings

KNOWN = 30


def trained(data: Split, **options: Any) -> Any:
    return train("synergetic", SynergeticSettings(**options), replace(data, test=None), placement=Placement(1))


def accuracies(data: Split, test: Patterns) -> None:
    shifts = np.random.default_rng(0).integers(-10, 11, (len(test), 2))
    shifted = Patterns(np.array([np.roll(image, shift, (0, 1)) for image, shift in zip(test.x, shifts, strict=True)]))
    print("| Prototypes | Features | Accuracy | Shifted | A quarter hidden |\n|---|---|---|---|---|")
    for prototypes in ("melt", "mean"):
        for features in ("pixels", "fourier"):
            model = loaded(trained(data, prototypes=prototypes, features=features))
            found = [recall(model, test), recall(model, shifted), recall(model, test, RecallSettings(occlude=0.25))]
            cells = " | ".join(f"{(each['prediction'] == test.y).mean():.1%}" for each in found)
            print(f"| {prototypes} | {features} | {cells} |")


def strangers(data: Split, test: Patterns) -> None:
    """Train on the first 30 people, and reject at the level that training suggests."""
    encoding = replace(data.encoding, classes=data.encoding.classes[:KNOWN])
    data = replace(data, train=data.train.select(np.flatnonzero(data.train.targets < KNOWN)), encoding=encoding)
    print("\n| Features | `--reject` | Known people kept | Strangers rejected |\n|---|---|---|---|")
    for features in ("pixels", "fourier"):
        run = trained(data, features=features)
        level, known = run.figures["suggested_reject"], test.targets < KNOWN
        kept = recall(loaded(run), test, RecallSettings(reject=level))["prediction"] >= 0
        print(f"| {features} | {level} | {kept[known].mean():.1%} | {1 - kept[~known].mean():.1%} |")


def scenes(data: Split, test: Patterns) -> None:
    """Lay each face at 0.6 over another person's at 0.4."""
    model = loaded(trained(data))
    print("\n| Overlays of | Both people found |\n|---|---|")
    for name, faces in [("training images", data.train.gather()), ("test images", test)]:
        other = np.roll(np.arange(len(faces)), len(faces) // 2)
        found = recall(model, Patterns(0.6 * faces.x + 0.4 * faces.x[other]), RecallSettings(scene=2))["scene"]
        both = (np.sort(found) == np.sort(np.c_[faces.targets, faces.targets[other]])).all(axis=1)
        print(f"| {name} | {both.mean():.1%} |")


if __name__ == "__main__":
    split = load_training(sys.argv[1], DataSettings(train_per_class=5), "classify", 0)
    assert split.test is not None
    for study in (accuracies, strangers, scenes):
        study(split, split.test.patterns.gather())

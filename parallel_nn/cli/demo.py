"""parallel-nn demo"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import study
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError

if TYPE_CHECKING:
    from parallel_nn.cluster.running import Placement
    from parallel_nn.models.patterns import Array


STORED, ENLARGED, NOISE = 30, "32x32", 0.2


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It writes no file."


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    if arguments.team:
        raise InputError("The demo starts its own ranks. Run `parallel-nn demo` without a launcher.")

    from parallel_nn.cluster.running import Placement
    from parallel_nn.data.loading import load_training
    from parallel_nn.jobs.training import train
    from parallel_nn.resources.cores import usable_cores
    from parallel_nn.settings.data import DataSettings
    from parallel_nn.settings.elman import ElmanSettings
    from parallel_nn.settings.study import StudySettings
    from parallel_nn.studies.quick import quick_study

    cores = usable_cores()
    settings = ElmanSettings[None](batch=256, lanes=max(16, 1 << (cores - 1).bit_length()), epochs=80)
    digits = load_training("digits", DataSettings(holdout=0.2), "classify", settings.seed)
    console.say("1. An Elman network learns the digits, row by row.")
    elman = train("elman", settings, digits, placement=Placement(cores), listener=console.listen).figures
    console.say(f"   Accuracy on {elman['test_patterns']} unseen digits: {elman['test_accuracy']:.1%}")
    console.say(f"   Trained in {elman['train_seconds']:.1f} s on {elman['ranks']} ranks.\n")

    console.say(f"2. A Hopfield network stores {STORED} digits, enlarged to {ENLARGED}.")
    recall = _store_and_restore(Placement(cores), console)
    console.say(f"   Recall: {recall:.1%} restored exactly from {NOISE:.0%} flipped pixels.\n")

    console.say("3. The Elman training is timed against its sequential run.")
    timing = StudySettings(ranks=tuple(sorted({min(2, cores), max(1, cores // 2), cores})), repeats=2, steps=240)
    summary = quick_study("elman", settings, digits, study=timing, tell=console.listen)
    study.show(summary, console)
    fastest = max(point.speedup for point in summary.points)
    figures = {"accuracy": elman["test_accuracy"], "recall": recall, "speedup": fastest}
    studied = summary.to_json()
    return figures | {"optimal_ranks": studied["optimal_ranks"], "study": studied}


def _store_and_restore(placement: Placement, console: Console) -> float:
    from parallel_nn.data.loading import load_training
    from parallel_nn.jobs.prediction import loaded
    from parallel_nn.jobs.recalling import recall
    from parallel_nn.jobs.training import train
    from parallel_nn.settings.data import DataSettings
    from parallel_nn.settings.hopfield import HopfieldSettings
    from parallel_nn.settings.recall import RecallSettings

    digits = load_training("digits", DataSettings(size=ENLARGED, train_per_class=STORED // 10), "store", 0)
    memory = train("hopfield", HopfieldSettings(), digits, placement=placement, listener=console.listen, review=False)
    restored = recall(loaded(memory), digits.train, RecallSettings(noise=NOISE), details=True)
    for probe, result in zip(_picture(restored["probe"][3]), _picture(restored["x"][3]), strict=True):
        console.say(f"   {probe}   {result}")
    return float(restored["exact"].mean())


def _picture(image: Array) -> list[str]:
    """Every other row, since a character is twice as tall as it is wide."""
    return ["".join("#" if pixel else "." for pixel in row) for row in image[::2] > image.min()]

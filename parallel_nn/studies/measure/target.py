"""The shortest whole training that reaches a target accuracy.

The learning rate decays over a run, so the first epochs of a long run say little of a short one. Each trial is a
training of its own, from the first step to the last.
"""

from collections.abc import Callable

from parallel_nn.studies.records import Trial


def search(trial: Callable[[int], Trial], accuracy: float, most_epochs: int) -> list[Trial]:
    """Double the epochs until the target is reached, then bisect. Returns every trial, by its epochs.

    This takes accuracy to grow with the epochs. The shortest trial that passed has one of an epoch less that failed.
    """
    trials: dict[int, Trial] = {}

    def reaches(epochs: int) -> bool:
        trials[epochs] = trial(epochs)
        return trials[epochs].accuracy >= accuracy

    too_few, enough = 0, 1
    while not reaches(enough):
        if enough == most_epochs:
            return list(trials.values())
        too_few, enough = enough, min(2 * enough, most_epochs)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if reaches(middle) else (middle, enough)
    return [trials[epochs] for epochs in sorted(trials)]

"""What a running job tells whoever started it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    epoch: int
    """Epochs finished."""
    epochs: int
    figures: dict[str, float]
    """The last finished epoch's."""
    ended: tuple[dict[str, float], ...] = ()
    """The figures of every epoch that has ended since the event before, so each epoch comes exactly once."""
    unit: str = "epoch"
    """What `epoch` and `epochs` count. A farm counts whole trainings, which are its steps too."""


Listener = Callable[[Note | Progress], None]


def ignore(event: Note | Progress) -> None:
    """The listener of a job that nobody watches."""

"""The foreseen ways in which a command ends early. Each is shown as one message, with no traceback."""

from collections.abc import Callable

_MARK = "\ufdd0"
"""Encloses a setting's name in a message. Unicode keeps this code point out of all text, so no user's has it."""


def setting(name: str) -> str:
    """A setting's name for a message or a note. Each front door spells it its own way, with `spelt`."""
    return f"{_MARK}{name}{_MARK}"


def flag(name: str) -> str:
    """The command line's spelling of a setting."""
    return "-n" if name == "n_ranks" else "--" + name.replace("_", "-")


def spelt(message: str, spelling: Callable[[str], str] = flag) -> str:
    """A message with the settings that it names written out."""
    return "".join(spelling(piece) if place % 2 else piece for place, piece in enumerate(message.split(_MARK)))


class ForeseenError(Exception):
    """An error whose message names the thing, the cause and the way out."""

    exit_status = 1

    @property
    def message(self) -> str:
        """The text with its settings not yet spelt. Use this, and not `str`, to quote one error in another."""
        return super().__str__()

    def __str__(self) -> str:
        return spelt(self.message)


class InputError(ForeseenError, ValueError):
    """Bad data or bad settings."""

    exit_status = 2


class JobError(ForeseenError, RuntimeError):
    """The ranks or the machine failed, through no fault of the input."""


class RankLost(JobError):
    """A rank or the launcher was killed. Starting again from the checkpoint may well succeed."""


class Stopped(ForeseenError):
    """The run was asked to stop, and can be resumed from its checkpoint."""

    exit_status = 75

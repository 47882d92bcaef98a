"""The foreseen ways in which a command ends early. Each is shown as one message, with no traceback."""


class ForeseenError(Exception):
    """An error whose message names the thing, the cause and the way out."""

    exit_status = 1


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

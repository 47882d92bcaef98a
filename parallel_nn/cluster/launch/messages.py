"""What a starter and the ranks that it launched say to each other."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from parallel_nn.errors import ForeseenError, JobError, RankLost

if TYPE_CHECKING:
    from parallel_nn.cluster.comm.team import Team

# Over the channel. Besides these, the master sends `Note`, `Progress`, and the `Failure` that ends the job.


class Task(NamedTuple):
    """To the master: call this with the team."""

    function: Callable[["Team"], Any]
    is_last: bool


class Stop(NamedTuple):
    """To the master: end the running task at the next step."""


class Dismissal(NamedTuple):
    """To the master: no further task will come."""


class Answer(NamedTuple):
    """From the master: a task has ended, and the ranks can take another."""

    result: Any = None
    error: ForeseenError | None = None


class Failure(NamedTuple):
    """From the master: the job is being aborted."""

    error: ForeseenError


# In the launcher's output, which every rank can reach.

HEARTBEAT = "[parallel-nn is working]"
_FAILED = "[parallel-nn failed]"


def failure_line(error: ForeseenError) -> str:
    """How a rank without the channel tells of the error that ends the job."""
    return _FAILED + json.dumps([isinstance(error, RankLost), error.message])


def failure_in(line: str) -> JobError | None:
    """The error of a `failure_line`. A launcher may have put the rank's number before it, or cut it in two."""
    try:
        is_lost, message = json.loads(line.partition(_FAILED)[2])
    except ValueError:
        return None
    return RankLost(message) if is_lost else JobError(message)

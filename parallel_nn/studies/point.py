"""The program of one launch of a study: `python -m parallel_nn.studies.point TASK RANKS`.

The master runs the pickled task and leaves its answer beside it, so it may be on any host that sees the folder.
"""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from parallel_nn.cluster.launch.environment import ONE_THREAD, current_launch
from parallel_nn.errors import ForeseenError, InputError

HEARTBEAT = b"[parallel-nn is working]\n"
BEAT_SECONDS = 0.5


def answer_path(task: Path) -> Path:
    return task.with_suffix(".answer")


def _lead(task: Path, ranks: int, team: Any) -> int:
    def answer(value: Any) -> None:
        from parallel_nn.storage.files import publishing

        with publishing(answer_path(task)) as temporary:
            temporary.write_bytes(pickle.dumps(value))

    threading.Thread(target=_beat, daemon=True).start()
    if team.watchdog:
        team.watchdog.report = answer
    try:
        if team.size != ranks:
            raise InputError(
                f"{ranks} ranks were asked of the launcher, and the job has {team.size}. "
                "Give --launcher an MPI launcher, without a rank count of its own."
            )
        answer(pickle.loads(task.read_bytes())(team))
    except ForeseenError as error:
        if team.engaged and team.size > 1:
            raise
        answer(error)
    return 0


def _beat() -> None:
    """Show the study that this point lives, and end it if the study has gone."""
    with suppress(OSError):
        while True:
            os.write(1, HEARTBEAT)
            time.sleep(BEAT_SECONDS)
    os._exit(1)


def main(task: str, ranks: str) -> int:
    os.environ.update(ONE_THREAD)  # before NumPy loads its BLAS
    from parallel_nn.cluster.comm.team import Team
    from parallel_nn.cluster.launch.mpi_init import take_part

    lead = partial(_lead, Path(task), int(ranks))
    if launch := current_launch():
        take_part(launch, lead)
    return lead(Team())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""The program of ranks that `supervision` starts. The master takes one task from the process that started them."""

import gc
import os
import threading
from contextlib import suppress
from multiprocessing.connection import Client

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.launch import channel, environment, mpi_init
from parallel_nn.cluster.launch.channel import Conduit
from parallel_nn.errors import ForeseenError, JobError


def lead(team: Team) -> int:
    assert team.watchdog
    starter = Conduit(Client(os.environ[channel.ADDRESS], authkey=bytes.fromhex(os.environ[channel.KEY])))
    team.tell = team.watchdog.report = starter.send
    task = starter.receive()
    threading.Thread(target=_obey, args=(team, starter), daemon=True).start()
    try:
        starter.send([task(team)])
    except ForeseenError as error:
        if team.engaged:
            raise
        starter.send(error)
    return 0


def _obey(team: Team, starter: Conduit) -> None:
    """Any further message asks for a stop. The connection's end means that the starter has died."""
    assert team.watchdog
    with suppress(EOFError, OSError):
        while True:
            starter.receive()
            team.stop()
    team.watchdog.fail(JobError("the process that started the ranks has gone."))


if __name__ == "__main__":
    gc.set_threshold(environment.RARE_COLLECTIONS)
    launch = environment.current_launch()
    assert launch, "the launcher set none of the variables that give a rank"
    mpi_init.take_part(launch, lead)

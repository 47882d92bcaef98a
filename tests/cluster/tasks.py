"""Tasks for launched ranks, which import them by name."""

import os
import signal
import time

import numpy as np

from parallel_nn.cluster.events import Note
from parallel_nn.errors import InputError


def process_numbers(team):
    team.tell(Note("counting"))
    return team.everyone(_gather_process_numbers)


def _gather_process_numbers(team):
    return team.gather(os.getpid())


def refuse(team):
    raise InputError("bad data")


def large_array(team):
    return np.arange(100_000)


def wait_for_stop(team):
    team.tell(Note("waiting"))
    while not team.stop.asked:
        time.sleep(0.01)
    return "stopped"


def kill_a_slave(team):
    os.kill(process_numbers(team)[1], signal.SIGKILL)
    time.sleep(30)

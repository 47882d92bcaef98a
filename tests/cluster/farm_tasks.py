"""Tasks for the farm, in a module that its ranks can import."""

import time
from dataclasses import dataclass

import numpy as np

from parallel_nn.cluster.farm.dealing import farming
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Patterns


@dataclass
class Waiting:
    patterns: Patterns

    def __call__(self, seconds, team):
        if seconds < 0:
            raise InputError("A wait cannot be negative.")
        time.sleep(seconds)
        base = self.patterns.x
        while isinstance(base, np.ndarray | memoryview) and not isinstance(base, np.memmap):
            base = base.base if isinstance(base, np.ndarray) else base.obj
        return float(self.patterns.x.sum()), isinstance(base, np.memmap), team.everyone(_ranks)


def _ranks(team):
    return team.gather(team.rank)


def farm_out(patterns, waits, ranks_per_task, team, in_order=False):
    def direct(farm):
        return list(farm.each(waits, lambda wait: 0 if in_order else wait))

    return farming(team, Waiting(patterns), direct, ranks_per_task)

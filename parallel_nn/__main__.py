"""The program. Under a launcher only rank 0 reads the command line; the other ranks serve it."""

import gc
import os
import sys
from typing import Any

from parallel_nn.cluster.launch.environment import ONE_THREAD, RARE_COLLECTIONS, current_launch


def main() -> int:
    os.environ.update(ONE_THREAD)  # before NumPy loads its BLAS
    gc.set_threshold(RARE_COLLECTIONS)
    if launch := current_launch():
        from parallel_nn.cluster.launch.mpi_init import take_part

        take_part(launch, _command)
    status = _command(None)
    gc.freeze()
    return status


def _command(team: Any) -> int:
    from parallel_nn.cli.app import run_command

    return run_command(sys.argv[1:], team)


if __name__ == "__main__":
    sys.exit(main())

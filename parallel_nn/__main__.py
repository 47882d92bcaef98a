"""The program. Under a launcher only rank 0 reads the command line; the other ranks serve it."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NoReturn

from parallel_nn.cluster.launch import process
from parallel_nn.cluster.launch.environment import current_launch

if TYPE_CHECKING:
    from parallel_nn.cluster.comm.team import Team

_NEED_NO_RANKS = {"--version", "--help", "-h"}


def main() -> NoReturn:
    process.prepare()
    launch = current_launch()
    if launch and _NEED_NO_RANKS.intersection(sys.argv[1:]):
        process.leave(_command(None) if launch.rank == 0 else 0)
    process.leave(process.take_part(launch, _command) if launch else _command(None))


def _command(team: Team | None) -> int:
    from parallel_nn.cli.app import run_command

    return run_command(sys.argv[1:], team)


if __name__ == "__main__":
    main()

"""What the experiments that write their own result.md share."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from parallel_nn.cluster.comm.team import Team
from parallel_nn.studies.measure.machine import survey


def arguments_with_out(parser: argparse.ArgumentParser, script: str) -> argparse.Namespace:
    parser.add_argument("--out", type=Path, default=Path(script).parent, help="The folder for the result.")
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    return arguments


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def hardware() -> str:
    (host,) = survey(Team()).hardware.values()
    return f"Measured on {host.cores} cores ({host.processor})."


def command(*words: Any) -> dict[str, Any]:
    """What a `parallel-nn` command prints with --json."""
    program = [sys.executable, "-m", "parallel_nn", *map(str, words), "--json"]
    return json.loads(subprocess.run(program, stdout=subprocess.PIPE, check=True).stdout)

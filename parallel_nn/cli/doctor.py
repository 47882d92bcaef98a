"""parallel-nn doctor"""

import argparse
from dataclasses import asdict
from itertools import chain
from typing import Any

from parallel_nn.cli.console import Console


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it under your cluster's launcher, too: that checks its ranks, and the link between nodes."


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.cluster.diagnostics import findings
    from parallel_nn.studies.measure import network

    found = []
    for finding in chain(findings(arguments.team), network.findings(arguments.team)):
        found.append(finding)
        console.say(f"{'FAILED' if finding.cure else 'ok':6}  {finding.check:19}  {finding.found}")
        if finding.cure:
            console.say(f"{'':29}{finding.cure}")
    healthy = not any(finding.cure for finding in found)
    return {"ok": healthy, "checks": [asdict(finding) for finding in found], "exit_status": 0 if healthy else 1}

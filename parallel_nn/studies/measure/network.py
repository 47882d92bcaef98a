"""The link between nodes, for `doctor`. It is measured as a study's calibration measures it."""

from collections.abc import Iterator

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.diagnostics import Finding
from parallel_nn.cost_model.hardware import Wire
from parallel_nn.errors import flag
from parallel_nn.studies.measure import links, machine

SIZES = (links.WORD_BYTES, 1 << 20)
TCP_LATENCY, TCP_BYTES_PER_SECOND = 15e-6, 2.5e9
"""A fabric such as InfiniBand takes a few microseconds, our own calls included, and carries more than 20 Gbit/s."""


def findings(team: Team | None) -> Iterator[Finding]:
    """Nothing unless the team's ranks lie on several nodes."""
    hosts = team.everyone(machine.survey).hosts if team else []
    far = [rank for rank, host in enumerate(hosts) if host != hosts[0]]
    if team and far and (samples := team.everyone(links.probe, far[-1], SIZES)):
        yield judged(Wire.pooled([samples]))


def judged(wire: Wire) -> Finding:
    """A slow link is no failure, since the cluster may have no other."""
    found = (
        f"for plan: {flag('latency')} {wire.latency * 1e6:.1f}us {flag('bandwidth')} {wire.bandwidth * 8e-9:.3g}Gbit"
    )
    if wire.latency > TCP_LATENCY or wire.bandwidth < TCP_BYTES_PER_SECOND:
        found += (
            ". This looks like plain TCP. If the cluster has a faster fabric, this MPI does not use it: "
            "load the site's MPI and run `make install MPI=site`."
        )
    return Finding("link between nodes", found)

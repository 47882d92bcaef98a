"""These tests run on every rank of one job: `mpiexec -n 7 python -m mpi4py -m pytest -x --with-mpi`."""

import pytest

from parallel_nn.cluster.comm.point_to_point import poll
from parallel_nn.cluster.running import Placement


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """pytest-mpi skips a test that lacks ranks, and a run of nothing but skips would pass."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"An MPI test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def on_each_count():
    """Call `job(where)` on the first 1, 2, 3, 4 and 7 ranks in turn. Returns this rank's results, by rank count."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    teams = [world.Split(0 if world.rank < size else MPI.UNDEFINED) for size in (1, 2, 3, 4, 7)]

    def call(job):
        results = {}
        for comm in teams:
            if comm:
                results[comm.size] = job(Placement(comm=comm))
            poll(world.Ibarrier().Test)
        return results

    return call

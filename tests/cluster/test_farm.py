from functools import partial
from pathlib import Path

import numpy as np
import pytest

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.farm import sharing
from parallel_nn.cluster.launch.launcher import LaunchedJob
from parallel_nn.cluster.launch.mpiexec import LaunchCommand
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Mapped, Patterns
from tests.cluster.farm_tasks import farm_out

SMALL, LARGE = Patterns(np.ones((3, 5))), Patterns(np.ones((1000, 300)))


@pytest.fixture(scope="module")
def three():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        with LaunchedJob(LaunchCommand.of(), 3) as job:
            yield lambda *arguments, **options: job.run(partial(farm_out, *arguments, **options))


def test_one_rank_takes_the_longest_first():
    assert [done.task for done in farm_out(SMALL, [0.001, 0.003, 0.002], 1, Team())] == [0.003, 0.002, 0.001]


def test_a_free_slave_gets_its_next_task_while_the_master_computes(three):
    done = three(SMALL, [0.0, 0.0, 1.0, *[0.001] * 20], 1, in_order=True)
    assert len(done) == 23 and (done[-1].task, done[-1].rank) == (1.0, 0)


def test_large_data_is_mapped_by_the_ranks_of_a_host_and_not_copied(three):
    for patterns, is_mapped in ((SMALL, False), (LARGE, True)):
        results = {each.rank: each.result[:2] for each in three(patterns, [0.0] * 3, 1)}
        assert results == {0: (patterns.x.size, False)} | dict.fromkeys([1, 2], (patterns.x.size, is_mapped))


def test_groups_of_ranks_work_as_teams(three):
    assert {each.rank: each.result[2] for each in three(SMALL, [0.01] * 4, 2)} == {0: [0, 1], 2: [0]}


def test_a_foreseen_error_ends_the_farm_and_leaves_the_ranks_free(three):
    with pytest.raises(InputError, match="negative"):
        three(SMALL, [0.05, -1, 0.01, 0.0], 1)
    assert len(three(SMALL, [0.0] * 5, 1)) == 5


def test_patterns_in_a_file_travel_by_its_name_only_if_all_ranks_see_it(tmp_path):
    LARGE.x.tofile(path := tmp_path / "x")
    patterns = Patterns(LARGE.x, file=Mapped.at(path, 0, LARGE.x.shape, LARGE.x.dtype))
    assert not sharing.packed(Team(), patterns).buffers
    path.unlink()
    received = sharing.packed(Team(), patterns).value()
    assert received.file is None and (received.x == LARGE.x).all()


def test_without_threads_in_mpi_the_master_only_deals_to_groups(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("MPI4PY_RC_THREAD_LEVEL", "funneled")
    monkeypatch.setenv("MPIR_CVAR_NUM_CLIQUES", "2")  # MPICH then takes the ranks for those of two nodes
    with LaunchedJob(LaunchCommand.of(), 4) as job:
        done = job.run(partial(farm_out, LARGE, [0.01] * 4, 2))
    assert {each.rank: each.result[::2] for each in done} == {1: (LARGE.x.size, [0, 1]), 3: (LARGE.x.size, [0])}

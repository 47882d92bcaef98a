"""The one launcher, over a socket and through a shared folder."""

import shlex
import signal
import sys
import tempfile

import numpy as np
import psutil
import pytest

from parallel_nn.cluster.launch import messages, signals
from parallel_nn.cluster.launch.launcher import LaunchedJob
from parallel_nn.cluster.launch.mpiexec import LaunchCommand, local_launcher
from parallel_nn.errors import InputError, JobError, RankLost
from tests.cluster import tasks
from tests.processes import wait_until


def script(folder, text):
    """A launcher, which is called as `script -n RANKS PROGRAM...`."""
    (folder / "launcher.sh").write_text(text)
    return LaunchCommand.of(shlex.join(["sh", str(folder / "launcher.sh")]))


@pytest.fixture(params=["socket", "folder"])
def command(request):
    return LaunchCommand(local_launcher(), is_local=request.param == "socket")


def test_one_launch_serves_tasks_in_turn_and_outlives_a_foreseen_error(tmp_path, command):
    events, stop = [], signals.StopRequest()
    with LaunchedJob(command, 2, shared_folder=tmp_path) as job:
        first = job.run(tasks.process_numbers, events.append)
        with pytest.raises(InputError, match="bad data"):
            job.run(tasks.refuse)
        assert np.array_equal(job.run(tasks.large_array), np.arange(100_000))
        assert job.run(tasks.process_numbers) == first
        assert job.run(tasks.wait_for_stop, lambda note: stop(), stop) == "stopped"
    assert len(set(first)) == 2 and [event.text for event in events] == ["counting"]
    assert not any(map(psutil.pid_exists, first)) and not list(tmp_path.iterdir())


def test_a_killed_rank_is_lost(tmp_path, command):
    with pytest.raises(RankLost), LaunchedJob(command, 2, shared_folder=tmp_path) as job:
        job.run(tasks.kill_a_slave)


def test_an_error_keeps_its_type_through_the_launchers_output_whatever_it_says():
    for error in (RankLost("any\nwords"), JobError("a rank was lost")):
        found = messages.failure_in(f"[1] {messages.failure_line(error)}\n")
        assert (type(found), str(found)) == (type(error), str(error))
    assert messages.failure_in("error: a rank was lost\n") is None


def test_a_temporary_folder_with_a_long_name_works(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 89)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with LaunchedJob(LaunchCommand.of(), 2) as job:
        assert len(job.run(tasks.process_numbers, last=True)) == 2


def test_a_signal_in_the_middle_of_a_start_leaves_no_process(monkeypatch):
    started, usual = [], psutil.Popen

    def start(*words, **options):
        started.append(usual(*words, **options))
        signal.raise_signal(signal.SIGTERM)
        return started[0]

    monkeypatch.setattr(psutil, "Popen", start)
    job = LaunchedJob(LaunchCommand.of(), 2)
    with signals.handled(signal.default_int_handler), pytest.raises(KeyboardInterrupt), job:
        pass
    assert started[0].returncode is not None


def test_a_launcher_that_never_starts_its_ranks_is_ended_with_its_children(tmp_path):
    waiting = shlex.join([sys.executable, "-c", "import time; time.sleep(600)"])
    stuck = script(tmp_path, f"{waiting} &\necho $! >{tmp_path}/child\nwhile true; do echo queued; sleep 0.2; done")
    job = LaunchedJob(stuck, 2, shared_folder=tmp_path, silence=1)
    with pytest.raises(JobError, match=r"silent for 1 s.*\nqueued"), job:
        job.run(print)
    child = int((tmp_path / "child").read_text())
    wait_until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE, 5)


def test_a_launcher_that_starts_no_mpi_job_is_found_out(tmp_path):
    job = LaunchedJob(script(tmp_path, 'shift 2; exec "$@"'), 2, shared_folder=tmp_path)
    with pytest.raises(InputError, match="2 ranks were asked of the launcher, and the job has 1"), job:
        job.run(print)


def test_a_launcher_gets_the_count_where_it_asks_for_it(tmp_path):
    assert LaunchCommand.of("env A={ranks}").for_ranks(3) == ["env", "A=3"]
    (hosts := tmp_path / "hosts").write_text("localhost\n")
    assert LaunchCommand.of(hostfile=str(hosts)).for_ranks(3)[-4:] == ["-hostfile", str(hosts), "-n", "3"]

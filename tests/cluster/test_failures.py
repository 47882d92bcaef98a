"""Real jobs that are killed, stopped, suspended and starved."""

import json
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from parallel_nn.storage.runs import read_run
from tests.cluster import kills
from tests.processes import PROGRAM, Job, mpiexec, run, run_cli

ENDLESS = ["train", "elman", "digits", "--epochs", "100000", "--lanes", "4", "--out", "run.h5"]
STARTS = {
    "-n": lambda words: [*PROGRAM, *words, "-n", "3"],
    "mpiexec": lambda words: [*mpiexec(3), *PROGRAM, *words],
    "sequential": lambda words: [*PROGRAM, *words, "-n", "1"],
}
ABORTED = {"-n": {1}, "mpiexec": {1, 9}}
"""Now and then MPICH's launcher reports the signal with which it ended the other ranks."""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return kills.unbroken(tmp_path_factory.mktemp("unbroken"))


def training(job):
    job.wait_for(lambda: "step " in job.output)
    return job


def sabotaged(folder, code):
    """An environment in which every Python process first runs some code."""
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[2]}"}


@pytest.mark.parametrize("seed", range(3), ids=kills.VICTIMS)
def test_a_killed_job_resumes_on_other_ranks_to_the_same_bits(tmp_path, unbroken, seed):
    assert kills.killed_and_resumed(tmp_path, seed)[0] == unbroken


@pytest.mark.parametrize(
    ("start", "number"), [("-n", signal.SIGINT), ("mpiexec", signal.SIGUSR1), ("sequential", signal.SIGTERM)]
)
def test_a_signal_stops_at_a_checkpoint_with_status_75(tmp_path, start, number):
    with Job(STARTS[start](ENDLESS), tmp_path) as job:
        training(job).process.send_signal(number)
        assert job.end(15) == 75
    assert job.output.count("--resume") == 1
    course = read_run(tmp_path / "run.h5").log
    assert course.step > 0
    assert not course.finished


def test_a_job_that_loses_a_rank_restarts_by_itself(tmp_path, unbroken):
    with Job(STARTS["-n"]([*kills.TRAIN, "--checkpoint-every", "0.1"]), tmp_path) as job:
        job.wait_for((tmp_path / "run.h5").exists)
        job.ranks()[2].kill()
        assert job.end(90) == 0
    assert "Restarting" in job.output
    assert "Resuming after step" in job.output
    assert read_run(tmp_path / "run.h5").weights_sha256 == unbroken


def test_restarts_are_bounded(tmp_path, cli):
    code = "import os\nfrom parallel_nn.cluster.train.loop import Worker\n"
    code += "Worker.__init__ = lambda *_: os.kill(os.getpid(), 9)"
    done = cli(*ENDLESS, "-n", 2, status=1, env=sabotaged(tmp_path, code))
    assert done.stderr.count("Restarting") == 3
    assert "a rank was lost" in done.stderr


RAISING = """
import os, time
if os.environ.get("PMI_RANK") == "2":
    from parallel_nn.models.elman.model import Elman
    usual = Elman.partial
    def partial(self, batch, out):
        if batch.step > self.plan.epoch_steps:
            open("raised", "w").close()
            raise ZeroDivisionError("in the second epoch")
        usual(self, batch, out)
    Elman.partial = partial
"""


@pytest.mark.parametrize("start", ["-n", "mpiexec"])
def test_a_raising_rank_ends_the_job_with_one_message(tmp_path, start):
    with Job(STARTS[start](ENDLESS), tmp_path, sabotaged(tmp_path, RAISING)) as job:
        job.wait_for((tmp_path / "raised").exists)
        assert job.end(10) in ABORTED[start]
    assert job.output.count("rank 2 failed") == job.output.count("ZeroDivisionError: in the second epoch") == 1


def test_a_transfer_that_mpi_fails_counts_as_a_lost_rank(tmp_path, cli):
    failing = RAISING.replace('ZeroDivisionError("in the second epoch")', '__import__("mpi4py.MPI").MPI.Exception(1)')
    once = failing.replace("epoch_steps:", 'epoch_steps and not os.path.exists("raised"):')
    assert cli(*ENDLESS, "--epochs", 2, "-n", 3, env=sabotaged(tmp_path, once)).stderr.count("Restarting") == 1


@pytest.mark.parametrize(
    ("start", "rank", "route"), [("-n", 0, "sharded"), ("mpiexec", 1, "sharded"), ("-n", 2, "tree")]
)
def test_a_stopped_rank_is_named_and_ends_the_job(tmp_path, start, rank, route):
    with Job(STARTS[start]([*ENDLESS, "--timeout", "2", "--reduce", route]), tmp_path) as job:
        training(job).ranks()[rank].suspend()
        assert job.end(12) in ABORTED[start]
    assert f"rank {rank} has been silent" in job.output
    assert "Restarting" not in job.output


def test_neither_a_long_step_nor_a_suspension_counts_as_silence(tmp_path):
    slow = RAISING.replace('raise ZeroDivisionError("in the second epoch")', "time.sleep(3)").replace(" > ", " == ")
    with Job(STARTS["mpiexec"]([*ENDLESS, "--timeout", "2"]), tmp_path, sabotaged(tmp_path, slow)) as job:
        job.wait_for(lambda: "epoch 2/" in job.output or job.output.count("step ") > 1)
        family = job.family()
        for process in family:
            process.suspend()
        time.sleep(3)
        for process in family:
            process.resume()
        time.sleep(1)
        job.process.send_signal(signal.SIGUSR1)
        assert job.end(20) == 75
    assert (tmp_path / "raised").exists()


def test_a_shared_window_has_no_name_that_a_killed_job_could_leave_behind(tmp_path):
    with Job(STARTS["mpiexec"]([*ENDLESS, "--reduce", "sharded"]), tmp_path) as job:
        maps = Path(f"/proc/{training(job).ranks()[1].pid}/maps").read_text().splitlines()
    shared = [line for line in maps if "/dev/shm/" in line]
    assert len(shared) > 1
    assert all(line.endswith("(deleted)") for line in shared)


def test_no_rank_outlives_the_process_that_started_it(tmp_path):
    with Job(STARTS["-n"](ENDLESS), tmp_path) as job:
        training(job).process.kill()
        assert job.end(10) == -9


def test_a_save_that_cannot_be_written_keeps_the_last_checkpoint(tmp_path):
    blocks = ["--partition", "neurons", "--lanes", "1"]
    with Job(STARTS["mpiexec"]([*ENDLESS, "--checkpoint-every", "0", *blocks]), tmp_path) as job:
        job.wait_for((tmp_path / "run.h5").exists)
        job.ranks()[0].rlimit(psutil.RLIMIT_FSIZE, (50_000, 50_000))
        assert job.end(15) == 1
    assert job.output.count("run.h5 could not be written") == 1
    assert "Traceback" not in job.output
    assert read_run(tmp_path / "run.h5").log.step > 0
    assert not list(tmp_path.glob(".*"))


SLOW = """
import os, time
if os.environ.get("PMI_RANK") == "1":
    from parallel_nn.models.elman.model import Elman
    usual = Elman.partial
    def partial(self, batch, out):
        with open("lanes", "a") as log:
            print(batch.step, len(batch.lanes), file=log)
        time.sleep(0.003 * len(batch.lanes))
        usual(self, batch, out)
    Elman.partial = partial
"""


@pytest.mark.parametrize(("data", "route"), [("digits", "sharded"), ("mapped.npz", "tree")])
def test_lanes_move_away_from_a_slow_rank_without_changing_the_bits(tmp_path, cli_json, data, route):
    np.savez(
        tmp_path / "mapped.npz",
        x=np.random.default_rng(0).integers(0, 256, (2000, 8, 2200), "u1"),
        y=np.arange(2000) % 2,
    )
    words = ["train", "elman", data, "--hidden", 8, "--epochs", 3, "--batch", 128, "--out", "run.h5", "--overwrite"]
    words += ["--lanes", 16]
    balanced = cli_json(*words, "--reduce", route, "-n", 2, env=sabotaged(tmp_path, SLOW))
    calls = [tuple(map(int, line.split())) for line in (tmp_path / "lanes").read_text().splitlines()]
    first, last = (sum(lanes for step, lanes in calls if step == wanted) for wanted in (0, calls[-1][0]))
    assert first == 8
    assert last < 6
    assert balanced["weights_sha256"] == cli_json(*words, "-n", 1)["weights_sha256"]


@pytest.mark.parametrize("words", [["missing.npz"], ["digits", "--no-such-flag"], ["digits", "-n", "2"]])
def test_bad_input_under_a_launcher_gets_one_message(tmp_path, words):
    done = run_cli("train", "elman", *words, "--out", "run.h5", under=mpiexec(3), cwd=tmp_path, status=2, timeout=30)
    assert done.stderr.count("error:") == 1
    assert not list(tmp_path.iterdir())


def test_processes_that_mpi_does_not_join_stop_before_writing(tmp_path):
    done = run_cli(*ENDLESS, cwd=tmp_path, status=2, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert "srun started 4 processes" in done.stderr
    assert "--mpi=pmi2" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ranks", [[], ["-n", 2]])
def test_without_mpi_it_runs_sequentially_and_says_how_to_get_it(tmp_path, cli, ranks):
    code = "import shutil, sys\nshutil.which = lambda *_, **__: None\nsys.modules['mpi4py'] = None"
    done = cli(*ENDLESS, "--epochs", 1, *ranks, "--json", env=sabotaged(tmp_path, code))
    assert json.loads(done.stdout)["ranks"] == 1
    assert "pip install 'mpich>=5'" in done.stderr


def test_a_slave_imports_only_what_it_computes_with(tmp_path, cli):
    code = """
import os, sys
if os.environ.get("PMI_RANK") == "1":
    sys.modules.update(dict.fromkeys(["h5py", "sklearn", "pandas", "PIL", "matplotlib", "rich"]))
"""
    words = [*ENDLESS, "--epochs", 1, "--holdout", 1100, "--json"]
    assert json.loads(cli(*words, under=mpiexec(2), env=sabotaged(tmp_path, code)).stdout)["ranks"] == 2


def test_starting_ranks_leaves_mpi_unloaded_in_the_caller():
    script = """
import sys
from parallel_nn.cluster import diagnostics
from parallel_nn.cluster import running
ranks = running.run(diagnostics._survey, running.Placement(2))
print([rank.blas_threads for rank in ranks], "mpi4py.MPI" in sys.modules)
"""
    assert run([sys.executable, "-c", script], env={"OPENBLAS_NUM_THREADS": "2"}).stdout == "[1, 1] False\n"

"""Launchers, sites and machines that are easily misjudged."""

import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from parallel_nn import LinearClassifier
from parallel_nn.cluster import diagnostics
from parallel_nn.cluster.blas import one_thread
from parallel_nn.cluster.launch import environment
from parallel_nn.errors import InputError
from parallel_nn.resources import memory
from tests.processes import PROGRAM, ROOT, Job, mpiexec, run, run_cli

BAYES = ["train", "bayes", "digits", "--out", "run.h5", "--json"]


def test_ranks_of_a_launcher_that_gives_no_size_join(tmp_path):
    launcher, *count = mpiexec(2)
    if "HYDRA" not in run([launcher, "--version"]).stdout:
        pytest.skip("-pmi-port is MPICH's")
    assert json.loads(run_cli(*BAYES, under=[launcher, "-pmi-port", *count], cwd=tmp_path).stdout)["ranks"] == 2


@pytest.mark.parametrize("variables", [{"PALS_RANKID": "1"}, {"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "2"}])
def test_a_rank_without_a_size_that_cannot_join_stops_before_writing(tmp_path, variables):
    assert "cray-mpich-abi" in run_cli(*BAYES, env=variables, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, None),
        ({"SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"}, None),
        ({"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "PMI_ID": "5"}, (5, None)),
        ({"PMIX_RANK": "3"}, (3, None)),
        ({"SLURM_PTY_PORT": "1", "SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "2", "PMI_RANK": "0"}, None),
        ({"SLURM_PTY_PORT": "1", "MPI_LOCALNRANKS": "3", "PMI_SIZE": "3", "PMI_RANK": "0"}, (0, 3)),
    ],
    ids=["batch script", "one task", "mpiexec within Slurm", "PMIx", "srun --pty", "mpiexec within srun --pty"],
)
def test_the_innermost_launcher_gives_the_rank_and_size(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", variables)
    launch = environment.current_launch()
    assert (launch and (launch.rank, launch.size)) == expected


LATE_SIGNAL = """
import os, signal
class Late:
    def __del__(self, kill=os.kill, own=os.getpid(), number=signal.SIGTERM):
        kill(own, number)
import builtins
builtins.late = Late()
"""


def test_a_sigterm_while_python_ends_leaves_the_exit_status(tmp_path):
    """Slurm sends it to the other ranks once the first has exited, and requeuing depends on the status."""
    program = f"{LATE_SIGNAL}\nimport sys\nfrom parallel_nn.__main__ import main\nsys.exit(main())"
    done = run([*mpiexec(2), sys.executable, "-c", program, "train", "--no-such-flag"], cwd=tmp_path, status=None)
    assert done.returncode == 2, done.stdout + done.stderr


@pytest.mark.parametrize("start", ["sequential", "-n", "mpiexec"])
def test_a_stop_does_not_wait_for_the_compiler(tmp_path, start):
    words = [*PROGRAM, "train", "elman", "digits", "--out", "run.h5"]
    command = [*mpiexec(2), *words] if start == "mpiexec" else [*words, "-n", 2 if start == "-n" else 1]
    with Job(command, tmp_path, {"PARALLEL_NN_CACHE": str(tmp_path / "cache")}) as job:
        job.wait_for(lambda: "Compiling" in job.output)
        job.process.send_signal(signal.SIGTERM)
        assert job.end(4) == 75  # two seconds, and as much again for a crowded test machine
    assert job.output.count("stopped:") == 1 and "Traceback" not in job.output
    assert not (tmp_path / "run.h5").exists()


def test_a_prediction_does_not_wait_for_the_compiler_either(tmp_path):
    words = [*PROGRAM, "predict", ROOT / "tests/storage/format-1/elman.h5", "digits", "--out", "answers.csv"]
    with Job(words, tmp_path, {"PARALLEL_NN_CACHE": str(tmp_path / "cache")}) as job:
        job.wait_for(lambda: "Compiling" in job.output)
        job.process.send_signal(signal.SIGTERM)
        assert job.end(4) == 1
    assert "Interrupted" in job.output and "Traceback" not in job.output


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_keeps_one_thread_until_the_last_holder_leaves_and_is_then_as_it_was():
    entered, first_left = threading.Event(), threading.Event()

    def second():
        with one_thread():
            entered.set()
            first_left.wait(10)
            return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        with one_thread():
            seen = pool.submit(second)
            entered.wait(10)
        first_left.set()
        assert (seen.result(), blas_threads()) == ({1}, {2})


@pytest.mark.parametrize(
    "files",
    [
        {"job/memory.max": "1000000000", "job/memory.stat": "anon 500000000\nfile 300000000\nshmem 100000000"},
        {"memory/job/memory.limit_in_bytes": "1000000000", "memory/job/memory.stat": "total_rss 600000000\nrss 0"},
    ],
    ids=["version 2", "version 1"],
)
def test_ranks_share_what_is_left_of_their_control_groups_memory(tmp_path, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "4:memory:/job/step\n0::/job/step\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.total_bytes(tmp_path) == 1e9
    assert [memory.free_bytes(ranks, tmp_path) for ranks in (1, 4)] == [4e8, 1e8]


def test_what_fits_one_rank_is_refused_for_many():
    size = memory.free_bytes() / 4
    memory.require_memory(size, "The model", "Use fewer.")
    with pytest.raises(InputError, match="on each of 64 ranks"):
        memory.require_memory(size, "The model", "Use fewer.", ranks=64)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Gives `doctor`'s findings by name, on a site whose only programs print the given texts."""

    def findings(library, modules="", **programs):
        for name, text in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\necho '{text}'")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("LOADEDMODULES", modules)
        return {finding.check: finding for finding in diagnostics.site_findings(library)}

    return findings


def test_doctor_names_a_ucx_without_threads(site):
    assert "--enable-mt" in site("Open MPI v5", ucx_info="# Configured with: --disable-debug")["UCX"].cure
    assert site("Open MPI v5", ucx_info="# Configured with: --enable-mt")["UCX"].cure is None


def test_doctor_names_the_module_that_a_cray_needs(site):
    assert "cray-mpich-abi" in site("", "gcc/12:cray-mpich/8.1")["Cray MPICH"].cure
    assert site("", "cray-mpich-abi/8.1")["Cray MPICH"].cure is None


def test_doctor_names_the_sites_default_for_srun_beside_the_one_needed(site):
    found = site("MPICH Version: 5", scontrol="MinJobAge = 300\nMpiDefault     = pmix")["srun"].found
    assert "needs --mpi=pmi2" in found and "default is pmix" in found


def test_a_job_can_do_without_mpis_threads(tmp_path):
    done = run_cli("doctor", "--json", under=mpiexec(2), env={"MPI4PY_RC_THREAD_LEVEL": "funneled"}, status=1)
    assert [each["check"] for each in json.loads(done.stdout)["checks"] if each["cure"]] == ["watchdog"]


def test_doctor_finds_a_damaged_kernel(tmp_path):
    variables = {"PARALLEL_NN_CACHE": str(tmp_path)}
    run([sys.executable, "-c", "import parallel_nn.kernels.random"], env=variables)
    max((path for path in tmp_path.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size).write_text("")
    assert "1 damaged kernel" in run_cli("doctor", env=variables).stdout


def test_the_launcher_of_open_mpi_5_is_ended_when_it_outlasts_its_job(tmp_path):
    (tmp_path / "prterun").symlink_to("/bin/sh")
    watching = f"{sys.executable} -c 'from parallel_nn.cluster.launch import reaper; reaper.watch_launcher()'"
    with Job([tmp_path / "prterun", "-c", f"{watching}; sleep 60; true"], tmp_path) as job:
        assert job.process.wait(20) == -signal.SIGKILL


def test_fits_in_several_threads_give_the_bits_of_one_alone():
    x = np.random.default_rng(0).normal(size=(700, 300))

    def fit(_):
        weights = LinearClassifier(n_ranks=1).fit(x, np.arange(700) % 3).weights_
        return {name: values.tobytes() for name, values in weights.items()}

    alone = fit(0)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        assert all(weights == alone for weights in pool.map(fit, range(9)))
        assert blas_threads() == {2}

import json
import shlex
import signal
import sys

import numpy as np
import pytest

from parallel_nn.storage.runs import read_run
from tests.processes import PROGRAM, ROOT, Job, mpiexec, run, run_cli
from tests.testbed import requeue

OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
ON_FIRST_HOST = ["ip", "netns", "exec", "pnn-test-1"]
ENDLESS = ["train", "elman", "digits", "--epochs", "100000", "--out", "run.h5"]


def across(hosts):
    return [*ON_FIRST_HOST, mpiexec(3)[0], *hosts, "-hosts", "10.77.0.1,10.77.0.2,10.77.0.3", "-n", "3"]


def test_open_mpi_gives_the_same_weights(assert_usual_weights):
    assert_usual_weights(3, under=OPEN_MPI)


@pytest.mark.parametrize("protocol", ["pmi2", "pmix"])
def test_srun_gives_the_same_weights(assert_usual_weights, slurm, protocol):
    assert_usual_weights(3, under=["srun", "-K", f"--mpi={protocol}", "-n", "3"], env=slurm)


def test_avx2_kernels_give_the_same_weights(assert_usual_weights):
    narrow = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+popcnt,+bmi,+bmi2"}
    assert_usual_weights(1, ["-n", "1"], env=narrow)


def test_three_hosts_give_the_same_weights(assert_usual_weights, hosts):
    assert_usual_weights(3, under=across(hosts))


@pytest.mark.parametrize("route", ["sharded", "tree"])
def test_three_hosts_of_several_ranks_give_the_same_weights(assert_usual_weights, hosts, route):
    command = [*ON_FIRST_HOST, mpiexec(3)[0], *hosts, "-hosts", "10.77.0.1:2,10.77.0.2:3,10.77.0.3:2", "-n", "7"]
    assert_usual_weights(7, ["--reduce", route], under=command)


def test_too_little_shared_memory_for_a_window_leaves_messages_and_no_file(tmp_path):
    words = ["train", "elman", "digits", "--hidden", 1024, "--epochs", 1, "--batch", 900, "--lanes", 8, "--json"]
    small = 'mount -t tmpfs -o size=32m none /dev/shm && "$@" && ! ls /dev/shm | grep .'
    under = ["unshare", "--mount", "sh", "-c", small, "sh", *mpiexec(2)]
    cramped = run_cli(*words, "--reduce", "sharded", "--out", "two.h5", under=under, cwd=tmp_path)
    alone = run_cli(*words, "-n", 1, "--out", "one.h5", cwd=tmp_path)
    assert json.loads(cramped.stdout)["weights_sha256"] == json.loads(alone.stdout)["weights_sha256"]
    assert read_run(tmp_path / "two.h5").log.timings[1].bytes_sent > 4 * 1024**2


def test_hosts_need_no_shared_data_folder(tmp_path, hosts, on_path):
    (folder := tmp_path / "private").mkdir()
    x = np.random.default_rng(0).integers(0, 256, (9000, 32, 32), np.uint8)
    np.savez(folder / "data.npz", x=x, y=np.arange(9000) % 2)
    run_cli("prepare", folder / "data.npz", "--out", folder / "data.h5")
    (tmp_path / "hostfile").write_text("10.77.0.1\n10.77.0.2\n10.77.0.3\n")
    words = ["train", "elman", folder / "data.h5", "--hidden", 8, "--epochs", 1, "--json", "--out"]
    script = [*ON_FIRST_HOST, ROOT / "launch/hostfile.sh", "hostfile", 3]
    environment = {**on_path, "MPIEXEC_FLAGS": " ".join(hosts), "PNN_TEST_PRIVATE": str(folder)}
    spread = json.loads(run([*script, *words, folder / "spread.h5"], cwd=tmp_path, env=environment).stdout)
    assert spread["weights_sha256"] == json.loads(run_cli(*words, folder / "alone.h5").stdout)["weights_sha256"]
    assert len({rank.host for rank in read_run(folder / "spread.h5").log.timings}) == 3


def test_a_cut_link_ends_the_job_and_names_the_rank(tmp_path, hosts):
    with Job([*across(hosts), *PROGRAM, *ENDLESS, "--timeout", "3"], tmp_path) as job:
        job.wait_for(lambda: "step " in job.output)
        run([ROOT / "tests/testbed/hosts", "cut", 3])
        assert job.end(13) != 0
    assert "rank 2 has been silent" in job.output


@pytest.mark.parametrize(
    ("launcher", "library", "cure"),
    [
        (OPEN_MPI, "libmpi.so.12", "needs Open MPI"),
        (mpiexec(3), "libmpi.so.40", "needs MPICH"),
        (["srun", "--mpi=none", "-n", "3"], None, "--mpi=pmi2"),
    ],
    ids=["mpirun with MPICH", "mpiexec with Open MPI", "srun without PMI"],
)
def test_a_launcher_that_does_not_match_the_library_gets_the_cure(tmp_path, slurm, launcher, library, cure):
    paths = {"libmpi.so.12": f"{sys.prefix}/lib/libmpi.so.12"}
    environment = slurm | ({"MPI4PY_LIBMPI": paths.get(library, library)} if library else {})
    done = run_cli(*ENDLESS, under=launcher, env=environment, cwd=tmp_path, status=2, timeout=60)
    assert done.stderr.count(cure) == 1
    assert not list(tmp_path.iterdir())


def test_open_mpi_passes_on_a_request_to_stop(tmp_path):
    with Job([*OPEN_MPI, *PROGRAM, *ENDLESS], tmp_path) as job:
        job.wait_for(lambda: "step " in job.output)
        job.process.send_signal(signal.SIGUSR1)
        assert job.end(20) == 75
    assert read_run(tmp_path / "run.h5").log.step > 0


def test_a_slurm_job_on_ten_ranks_checkpoints_on_its_signal_and_requeues_itself(tmp_path, slurm):
    assert requeue.cycle(tmp_path, slurm, ranks=10) == requeue.unbroken(tmp_path)


@pytest.mark.parametrize("protocol", ["pmi2", "none"])
def test_a_command_typed_into_sruns_shell_runs_alone_and_launchers_typed_there_still_join(tmp_path, slurm, protocol):
    train = "parallel-nn train bayes digits --json --out"
    (tmp_path / "wrapper").write_text(f"{train} wrapped.h5 >>wrapped.json; true")
    typed = [
        f"{train} alone.h5 >alone.json",
        f"echo $({train} own.h5 -n 2) >own.json",
        "srun --overlap --mpi=pmi2 -n 2 sh wrapper </dev/null",
        "exit",
    ]
    (tmp_path / "typed").write_text("".join(f"{line}\n" for line in typed))
    shell = f"srun --mpi={protocol} -n 2 --pty bash --norc"
    typing = f"(echo '. ./typed'; sleep 1) | script --quiet --command '{shell}' /dev/null"
    run(["sh", "-c", typing], env=slurm, cwd=tmp_path, timeout=60)
    ranks = [json.loads((tmp_path / f"{name}.json").read_text())["ranks"] for name in ("alone", "own", "wrapped")]
    assert ranks == [1, 2, 2]


def test_a_study_runs_across_hosts(tmp_path, hosts):
    words = ["study", "bayes", "digits", "--out", "study", "--ranks", 3, "--repeats", 1, "--json"]
    study = json.loads(run_cli(*words, "--launcher", shlex.join(across(hosts)[:-2]), cwd=tmp_path).stdout)
    assert study["identical_weights"] and len(study["environment"]["hosts"]) == 3
    assert study["constants"]["between_nodes"]["latency_seconds"] > 0


def test_a_slurm_job_makes_a_study(tmp_path, slurm):
    words = ["bayes", "digits", "--out", "study", "--ranks", "2", "--repeats", "1"]
    run(["sbatch", "--wait", "-n", "2", "-o", "log", ROOT / "launch/study.slurm", *words], env=slurm, cwd=tmp_path)
    assert json.loads(run_cli("plan", "study", "--max-ranks", 2, "--json", cwd=tmp_path).stdout)["points"]


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk])
    try:
        with Job([*PROGRAM, *ENDLESS[:-1], disk / "run.h5", "--checkpoint-every", "0.5", "-n", "2"], tmp_path) as job:
            job.wait_for((disk / "run.h5").exists)
            while job.process.poll() is None and "error" not in job.output:
                run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=64k", "oflag=append", "conv=notrunc"], status=1)
            assert job.end(15) == 1
        assert "No space left on device" in job.output
        assert "Traceback" not in job.output
        assert read_run(disk / "run.h5").log.step > 0
        refusal = run_cli(*ENDLESS[:-1], disk / "other.h5", status=2).stderr
        assert "No space left" in refusal or "0.0 MB free" in refusal  # the job may have freed a page as it ended
    finally:
        run(["umount", disk])


def test_it_runs_from_a_read_only_install_with_a_read_only_home(tmp_path):
    (home := tmp_path / "home").mkdir()
    protect = f'for f in {ROOT} {home}; do mount --bind -o ro $f $f; done; exec "$@"'
    words = ["train", "hopfield", "digits", "--rule", "hebb", "--out", "run.h5", "--json"]
    environment = {"HOME": str(home), "XDG_CACHE_HOME": "", "PARALLEL_NN_CACHE": ""}
    under = ["unshare", "--mount", "sh", "-ec", protect, "-", *mpiexec(2)]
    done = run_cli(*words, under=under, env=environment, cwd=tmp_path)
    assert json.loads(done.stdout)["ranks"] == 2
    assert "Compiling" in done.stderr

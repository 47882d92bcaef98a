"""Tests that need root, Debian's Open MPI and Slurm, and iproute2. `make test-cluster` runs them."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.processes import run, run_cli, wait_until

HERE = Path(__file__).parent
ELMAN = ["train", "elman", "digits", "--epochs", "2", "--batch", "64", "--overwrite", "--json"]
HEBB = ["train", "hopfield", "digits", "--rule", "hebb", "--overwrite", "--json"]


@pytest.fixture(scope="session")
def assert_usual_weights(tmp_path_factory):
    """Check that a way of running the program gives the sequential run's Elman and Hebb weights."""
    folder = tmp_path_factory.mktemp("usual")

    def train(words, **options):
        return json.loads(run_cli(*words, "--out", folder / "run.h5", cwd=folder, **options).stdout)

    usual = [train([*words, "-n", "1"])["weights_sha256"] for words in (ELMAN, HEBB)]

    def check(ranks, extra=(), **options):
        for words, digest in zip((ELMAN, HEBB), usual, strict=True):
            result = train([*words, *extra], **options)
            assert (result["ranks"], result["weights_sha256"]) == (ranks, digest)

    return check


@pytest.fixture(scope="session")
def on_path():
    """An environment in which `parallel-nn` and `mpiexec` are those under test."""
    return {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}


@pytest.fixture(scope="session")
def slurm(on_path):
    """The environment of a running Slurm's clients."""
    folder = tempfile.mkdtemp(prefix="slurm-")  # pytest's own folders make the socket's name too long
    environment = {**on_path, "SLURM_CONF": f"{folder}/slurm.conf"}
    run([HERE / "slurm", "up", folder])
    try:
        wait_until(lambda: "idle" in run(["sinfo"], env=environment, status=None).stdout, 60)
        yield environment
    finally:
        run(["scancel", "--me"], env=environment, status=None)
        run([HERE / "slurm", "down", folder])
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def hosts():
    """Three hosts. Gives the flags with which MPICH's mpiexec, run on the first, reaches them over TCP."""
    subprocess.run([HERE / "hosts", "down", "3"], check=False, timeout=60)
    run([HERE / "hosts", "up", 3])
    yield f"-launcher ssh -launcher-exec {HERE / 'hosts'} -localhost 10.77.0.1 -genv UCX_TLS tcp,self".split()
    run([HERE / "hosts", "down", 3])

"""Run this folder's tests on seven ranks, and show every rank's report if one fails."""

import sys
import tempfile
from pathlib import Path

from tests.processes import mpiexec, run

PYTEST = [sys.executable, "-m", "mpi4py", "-m", "pytest", "-x", "--quiet", "--with-mpi", "-p", "no:cacheprovider"]

with tempfile.TemporaryDirectory() as folder:
    # One process compiles the kernels first; seven at once would crowd a small machine.
    run([sys.executable, "-m", "parallel_nn", "train", "elman", "digits", "--epochs", "1", "--out", f"{folder}/run.h5"])
tests = sorted(Path(__file__).parent.glob("test_*.py"))
done = run([*mpiexec(7), *PYTEST, *tests, *sys.argv[1:]], status=None, timeout=600, env={"OPENBLAS_NUM_THREADS": "1"})
passes = [line for line in done.stdout.splitlines() if " passed" in line]
failed = done.returncode or not passes
print(done.stdout + done.stderr if failed else f"On each of 7 ranks: {passes[-1].rpartition(']')[2]}")
sys.exit(1 if failed else 0)

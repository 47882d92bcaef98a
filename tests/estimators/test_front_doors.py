"""Python and the command line share their bits and their run files, on any ranks."""

import json
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits

import parallel_nn
from parallel_nn.cli.app import run_command
from tests.processes import mpiexec, run

IMAGES = load_digits().images[:200]
LABELS = np.array([f"s{number + 7}" for number in load_digits().target[:200]])
CASES = {
    "elman": (parallel_nn.ElmanClassifier(hidden=(12, 8), epochs=2, seed=3), "elman --hidden 12,8 --epochs 2 --seed 3"),
    "regressor": (parallel_nn.ElmanRegressor(hidden=8, epochs=2), "elman --task regress --hidden 8 --epochs 2"),
    "hopfield": (parallel_nn.HopfieldNetwork(rule="storkey", size=(12, 10)), "hopfield --rule storkey --size 12x10"),
    "synergetic": (parallel_nn.SynergeticClassifier(features="fourier"), "synergetic --features fourier"),
    "linear": (parallel_nn.LinearClassifier(rule="perceptron", epochs=3), "linear --rule perceptron --epochs 3"),
    "bayes": (parallel_nn.BayesClassifier(covariance="per_class"), "bayes --covariance per-class"),
}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(words):
        assert run_command([*words.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return call


@pytest.mark.parametrize("name", CASES)
def test_an_estimator_and_the_command_give_the_same_bits_and_read_each_others_files(name, command):
    estimator, words = CASES[name]
    y = IMAGES.mean(axis=(1, 2)) if name == "regressor" else LABELS
    np.savez("data.npz", x=IMAGES, y=y)
    fitted = clone(estimator).fit(IMAGES, y)
    figures = command(f"train {words} data.npz --out theirs.h5 -n 1")
    assert figures["weights_sha256"] == fitted.figures_["weights_sha256"]
    fitted.save("ours.h5")
    loaded, expected = parallel_nn.load("theirs.h5"), fitted.predict(IMAGES).tolist()
    assert type(loaded) is type(estimator)
    assert command("predict ours.h5 data.npz")["prediction"] == loaded.predict(IMAGES).tolist() == expected
    assert clone(loaded).fit(IMAGES, y).figures_["weights_sha256"] == figures["weights_sha256"]


def test_saving_into_a_missing_folder_and_loading_another_file_are_refused(tmp_path):
    with pytest.raises(parallel_nn.InputError, match="does not exist"):
        parallel_nn.BayesClassifier().fit(IMAGES, LABELS).save(tmp_path / "missing" / "run.h5")
    (tmp_path / "text.h5").write_text("no run")
    with pytest.raises(parallel_nn.InputError, match="not a run file"):
        parallel_nn.load(tmp_path / "text.h5")


PREAMBLE = """
import sys
from sklearn.base import clone
from sklearn.datasets import load_digits
from parallel_nn import ElmanClassifier, InputError
x, y = load_digits().images[:200], load_digits().target[:200]
network = ElmanClassifier(hidden=8, epochs=2)
alone = clone(network).set_params(n_ranks=1).fit(x, y)
"""


def test_n_ranks_starts_ranks_from_an_unguarded_script_without_starting_mpi_in_it(tmp_path):
    (tmp_path / "script.py").write_text(f"""{PREAMBLE}
network.set_params(n_ranks=3).fit(x, y)
assert network.figures_["ranks"] == 3 and network.figures_["weights_sha256"] == alone.figures_["weights_sha256"]
assert "mpi4py.MPI" not in sys.modules
print("done")
""")
    assert run([sys.executable, tmp_path / "script.py"]).stdout == "done\n"


def test_in_a_users_job_every_rank_gets_the_masters_result_or_its_error(tmp_path):
    (tmp_path / "script.py").write_text(f"""{PREAMBLE}
import pathlib, pickle
from mpi4py import MPI
comm = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank // 2)
network = clone(network.set_params(comm=comm))
try:
    network.fit(x if comm.rank else x * float("nan"), y)
except InputError as error:
    assert "NaN" in str(error)
    network.fit(*((None, None) if comm.rank else (x, y)))
assert network.figures_["ranks"] == comm.size
assert (pickle.loads(pickle.dumps(network)).predict_proba(x) == alone.predict_proba(x)).all()
if comm.rank == 1:
    network.predict(x.repeat(10, axis=0))
pathlib.Path(f"done-{{MPI.COMM_WORLD.rank}}").touch()
""")
    run([*mpiexec(3), sys.executable, "script.py"], cwd=tmp_path)
    assert len(list(tmp_path.glob("done-*"))) == 3

"""Bayes and least squares against scikit-learn, and every classical rule's bits, on one rank and on three."""

import pickle
import sys

import numpy as np
import pytest
from sklearn.base import clone

from tests.classical_cases import WITH_ORACLES, answers, fit_all, problems
from tests.processes import mpiexec, run


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """What one rank finds, then what each rank of a job of three does."""
    folder = tmp_path_factory.mktemp("ranks")
    run([*mpiexec(3), sys.executable, "-m", "tests.classical_cases", folder])
    return [fit_all(n_ranks=1), *(pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(3))]


@pytest.mark.parametrize("problem", problems())
@pytest.mark.parametrize("model", WITH_ORACLES)
def test_one_rank_and_three_match_scikit_learn(fitted, model, problem):
    x, labels, probes, offset = problems()[problem]
    expected = answers(clone(WITH_ORACLES[model][1]).fit(x, labels), probes)
    for found in fitted:
        np.testing.assert_allclose(found[problem, model][0], expected, rtol=0, atol=1e-6 if offset else 1e-8)


def test_every_rank_of_three_ends_with_the_bits_of_one(fitted):
    alone, *ranks = fitted
    assert [case for found in ranks for case in alone if found[case][1] != alone[case][1]] == []

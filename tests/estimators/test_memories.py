import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline

from parallel_nn import BayesClassifier, HopfieldNetwork, SynergeticClassifier

PATTERNS = np.random.default_rng(0).choice([-1, 1], (4, 100))
PROBES = PATTERNS * np.where(np.arange(100) < 15, -1, 1)
IMAGES, NUMERALS = load_digits().images[:200], load_digits().target[:200]


def test_a_hopfield_network_without_labels_restores_its_patterns_downhill():
    memory = HopfieldNetwork(rule="hebb").fit(PATTERNS)
    assert memory.recall(PROBES).tolist() == memory.recall(PATTERNS, noise=0.1).tolist() == PATTERNS.tolist()
    assert memory.recall_details(-PROBES)["outcome"].tolist() == ["inverted"] * 4
    assert (memory.score(PATTERNS), memory.score(PROBES)) == (1, 0)
    assert (memory.energy(PATTERNS) < memory.energy(PROBES)).all()
    np.testing.assert_allclose(memory.weight_matrix_, (PATTERNS.T @ PATTERNS - 4 * np.eye(100)) / 100, atol=1e-7)


def test_a_hopfield_network_cleans_patterns_for_the_next_step_of_a_pipeline():
    pipeline = make_pipeline(HopfieldNetwork(), BayesClassifier()).fit(PATTERNS, list("abcd"))
    assert pipeline.predict(PROBES).tolist() == list("abcd")


def test_a_memory_that_loses_patterns_says_so(caplog):
    HopfieldNetwork(rule="hebb").fit(IMAGES[:10])
    assert "loses patterns" in caplog.text


def test_attention_and_rejection_apply_without_fitting_again():
    computer = SynergeticClassifier().fit(IMAGES, NUMERALS)
    assert 3 in computer.predict(IMAGES)
    assert 3 not in computer.set_params(attention={3: 0}).predict(IMAGES)
    noise = np.random.default_rng(0).random((5, 8, 8))
    assert computer.set_params(reject=0.7).predict(noise).tolist() == [-1] * 5
    assert computer.recall_details(IMAGES[:3])["prediction"].tolist() == [0, 1, 2]
    assert computer.fit(IMAGES, NUMERALS.astype(str)).predict(noise).tolist() == ["unknown"] * 5


@pytest.mark.parametrize("memory", [HopfieldNetwork, SynergeticClassifier])
def test_recall_on_threads_gives_the_bits_of_one(memory):
    stored = np.random.default_rng(0).choice([-1, 1], (12, 8, 8))
    fitted, probes = memory().fit(stored, np.arange(12)), np.tile(stored, (300, 1, 1))
    threaded = fitted.recall_details(probes, noise=0.3)
    alone = fitted.set_params(n_ranks=1).recall_details(probes, noise=0.3)
    assert [name for name in alone if not np.array_equal(threaded[name], alone[name])] == []

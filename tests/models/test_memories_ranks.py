import json
import sys

import pytest

from tests.memories_on_ranks import CASES, COUNTS
from tests.processes import mpiexec, run


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks") / "results.json"
    run([*mpiexec(max(COUNTS)), sys.executable, "-m", "mpi4py", "-m", "tests.memories_on_ranks", path], timeout=400)
    return json.loads(path.read_text())


def test_weights_reviews_and_recalls_have_the_same_bits_on_any_ranks(results):
    assert [
        (count, name) for count in COUNTS for name in CASES if results[str(count)][name] != results["1"][name]
    ] == []


def test_both_partitions_give_the_same_bits(results):
    by_neurons = [name for name, (_, _, options) in CASES.items() if "partition" in options]
    twins = [name.replace("'partition': 'neurons', 'blocks': 7", "'epochs': 3") for name in by_neurons]
    assert by_neurons and [results["3"][name] for name in by_neurons] == [results["2"][name] for name in twins]

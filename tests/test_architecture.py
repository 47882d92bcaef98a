"""The architecture page names files that exist, and its example model works when it is added as the page says."""

import json
import re
import shutil

import numpy as np
from sklearn.neighbors import NearestCentroid

from tests.processes import ROOT, run_cli
from tests.test_docs import blocks

PAGE = ROOT / "docs/architecture.md"


def test_every_path_on_the_page_exists():
    paths = re.findall(r"`([a-z_/]+(?:/|\.py))`", PAGE.read_text(encoding="utf-8"))
    assert len(paths) > 40
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "parallel_nn" / path).exists()] == []


def test_the_example_model_learns_the_same_bits_on_one_rank_and_on_three(tmp_path):
    package = shutil.copytree(ROOT / "parallel_nn", tmp_path / "parallel_nn")
    for _, body, _ in blocks(PAGE, "python"):
        path = package / body.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(body, encoding="utf-8")
    with (package / "settings/catalogue.py").open("a") as catalogue:
        catalogue.write('MODELS["nearest"] = "The nearest mean."\n')
    labels = np.arange(200) % 4
    x = np.random.default_rng(0).normal(size=(200, 5)) + np.eye(4, 5)[labels]
    np.savez(tmp_path / "data.npz", x=x, y=labels)

    def answer(*words):
        return json.loads(run_cli(*words, "--json", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}).stdout)

    alone, three = (answer("train", "nearest", "data.npz", "--out", f"{ranks}.h5", "-n", ranks) for ranks in (1, 3))
    assert (alone["ranks"], three["ranks"], alone["weights_sha256"]) == (1, 3, three["weights_sha256"])
    expected = NearestCentroid().fit(x, labels).predict(x)
    assert list(map(int, answer("predict", "3.h5", "data.npz")["prediction"])) == expected.tolist()

import numpy as np
import pytest

from parallel_nn.cluster.running import Placement
from parallel_nn.data.loading import load_training
from parallel_nn.errors import InputError
from parallel_nn.jobs.adding import added
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.hopfield import HopfieldSettings
from tests.memories import bipolar, faces

LABELS = np.array(["m"] * 5 + ["z"] * 5 + ["a"] * 25 + ["m"] * 5)


def stored(folder, name, out=None, rule="auto", **arrays):
    np.savez(folder / name, **arrays)
    data = load_training(str(folder / name), DataSettings(), "store", 0)
    return train("hopfield", HopfieldSettings(rule=rule, epochs=4), data, out=out, placement=Placement(1))


def add(folder, given=None, **arrays):
    np.savez(folder / "b.npz", **arrays)
    return train("hopfield", *added(folder / "a.h5", str(folder / "b.npz"), given or {})[:2], placement=Placement(1))


@pytest.mark.parametrize("kind", ["bipolar", "grey", "real"])
@pytest.mark.parametrize("rule", ["auto", "hebb", "centred", "storkey", "projection", "perceptron", "dense"])
def test_storing_a_then_adding_b_equals_storing_both(tmp_path, rule, kind):
    x = {"bipolar": bipolar(40, 9, 7), "grey": faces(40, 1)[0], "real": faces(40, 1)[0] / 7 - 15}[kind]
    x[:10] = x[:10] if kind == "bipolar" else x[:10] // 2
    stored(tmp_path, "a.npz", tmp_path / "a.h5", rule, x=x[:10], y=LABELS[:10])
    later, both = add(tmp_path, x=x[10:], y=LABELS[10:]), stored(tmp_path, "both.npz", rule=rule, x=x, y=LABELS)
    assert later.weights_sha256 == both.weights_sha256
    assert (later.encoding.classes, later.figures["rule"]) == (("a", "m", "z"), both.figures["rule"])


def test_unlabelled_patterns_join_labelled_ones_under_another_rule(tmp_path):
    x = bipolar(6, 9, 7)
    stored(tmp_path, "a.npz", tmp_path / "a.h5", x=x[:4], y=[7, 5, 7, 5])
    later = add(tmp_path, {"rule": "hebb"}, x=x[4:])
    assert later.weights["labels"].tolist() == [1, 0, 1, 0, -1, -1] and "matrix" in later.weights


@pytest.mark.parametrize(("shape", "given", "message"), [((9, 7), {"crop": True}, "--crop"), ((8, 8), {}, "shape")])
def test_patterns_that_would_be_read_otherwise_are_refused(tmp_path, shape, given, message):
    stored(tmp_path, "a.npz", tmp_path / "a.h5", x=bipolar(3, 9, 7))
    with pytest.raises(InputError, match=message):
        add(tmp_path, given, x=bipolar(2, *shape))

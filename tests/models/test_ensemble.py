import json

import numpy as np
import onnxruntime
import pytest

from parallel_nn import ElmanClassifier, ElmanRegressor, InputError, load
from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.training import train
from parallel_nn.models.elman.ensemble import of_member
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.arrays import sha256
from parallel_nn.storage.runs import write_run

X = np.random.default_rng(0).normal(size=(40, 9, 2)).astype(np.float32)
Y = np.digitize(X[:, :, 0].sum(axis=1), [-1, 1])
QUICK = {"hidden": 6, "epochs": 3, "batch": 8, "lanes": 4}
CHANGES = [{"cell": "gru", "epochs": 5}, {"hidden": [5, 4], "epochs": 2, "optimizer": "adam"}]
UNLIKE = QUICK | {"members": json.dumps(CHANGES)}


def test_the_first_member_is_the_single_network_and_the_answer_is_the_members_mean(tmp_path):
    ensemble, alone = ElmanClassifier(**UNLIKE, ensemble=4).fit(X, Y), ElmanClassifier(**QUICK).fit(X, Y)
    weights, members = ensemble.run_.weights, ensemble.model_.members
    assert sha256(of_member(0, weights)) == sha256(alone.run_.weights) != sha256(of_member(3, weights))
    assert [int(of_member(number, ensemble.run_.progress)["updates"][0]) for number in range(4)] == [15, 25, 10, 15]
    each = [member.predict(from_arrays(X, Y, "classify").train)["probabilities"] for member in members]
    np.testing.assert_allclose(ensemble.predict_proba(X), np.mean(each, axis=0), atol=1e-6)
    assert (ensemble.predict(X) == np.mean(each, axis=0).argmax(axis=1)).all()
    ensemble.save(tmp_path / "run.h5")
    again = load(tmp_path / "run.h5")
    assert (again.predict_proba(X) == ensemble.predict_proba(X)).all()
    assert sha256(again.fit(X, Y).run_.weights) == sha256(weights)


@pytest.mark.parametrize(
    "settings",
    [
        *(UNLIKE | {"validation": 0.3, "patience": 1, "epochs": 30, "reduce": route} for route in ("tree", "sharded")),
        {"hidden": 8, "epochs": 2, "blocks": 2, "ensemble": 2},
    ],
)
def test_three_ranks_give_the_same_bits(settings):
    data = from_arrays(X, Y, "classify")
    one, three = (
        train(
            "elman", ElmanSettings.pick(settings), data, running=RunSettings.pick(settings), placement=Placement(ranks)
        )
        for ranks in (1, 3)
    )
    assert sha256(one.weights) == sha256(three.weights)


def test_a_checkpoint_remembers_which_members_have_stopped(tmp_path):
    data = from_arrays(X, Y, "classify", validation=0.3)
    settings = ElmanSettings(**QUICK | {"epochs": 40}, ensemble=4, validation=0.3, patience=2, learning_rate=0.03)
    whole = train("elman", settings, data)
    epochs = len(whole.log.history)
    part = train("elman", settings, data, steps=whole.log.step // epochs * (epochs - 1), out=tmp_path / "run.h5")
    assert epochs < 40 and 0 < len(part.progress["stopped"]) < 4
    part.log.finished = False
    write_run(tmp_path / "run.h5", part)
    resumed = train("elman", settings, data, out=tmp_path / "run.h5", resume=True)
    assert (sha256(resumed.progress), resumed.log.step) == (sha256(whole.progress), whole.log.step)


@pytest.mark.parametrize("kind", [ElmanClassifier, ElmanRegressor])
def test_export_and_streaming_average_the_members(kind, tmp_path):
    network = kind(**UNLIKE).fit(X, Y)
    expected = network.predict_proba(X) if kind is ElmanClassifier else network.predict(X)
    network.export(tmp_path / "whole.onnx")
    network.export(tmp_path / "step.onnx", step=True)
    (whole,) = onnxruntime.InferenceSession(tmp_path / "whole.onnx").run(None, {"x": X})
    stepper = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    state = np.zeros((len(X), stepper.get_inputs()[1].shape[1]), np.float32)
    for step in range(X.shape[1]):
        stepped, state = stepper.run(None, {"x": X[:, step], "state": state})
    advanced, _ = network.advance(X[:, 4:], network.advance(X[:, :4])[1])
    for found in (whole, stepped, advanced):
        np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-5)


def test_partial_fit_takes_every_member_on():
    network = ElmanClassifier(**QUICK, ensemble=2).fit(X, Y).partial_fit(X, Y)
    assert [int(network.run_.progress[f"member_{number}/updates"][0]) for number in range(2)] == [20, 20]
    assert network.states(X).shape == (40, 9, 12)


@pytest.mark.parametrize(
    ("members", "message"),
    [("gru", "JSON list"), ("[3]", "JSON list"), ('[{"batch": 4}]', "'batch'"), ('[{"hidden": 0}]', "at least 1")],
)
def test_bad_members_are_refused(members, message):
    with pytest.raises(InputError, match=message):
        ElmanClassifier(members=members).fit(X, Y)

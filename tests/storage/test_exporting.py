import json

import numpy as np
import onnx
import onnxruntime
import pytest

from parallel_nn import BayesClassifier, ElmanClassifier, ElmanRegressor, InputError
from parallel_nn.cli.app import run_command

LABELS = np.resize(["ant", "bee", "ক"], 30)
QUICK = {"hidden": 7, "epochs": 4, "learning_rate": 0.03}
every_network = pytest.mark.parametrize(
    "settings",
    [
        {"activation": activation, "readout": readout, "hidden": hidden}
        for activation in ("tanh", "logistic", "relu")
        for readout, hidden in [("last", (7,)), ("mean", (5, 6)), ("all", (4, 9, 5))]
    ]
    + [{"cell": cell, "readout": readout, "hidden": (5, 6)} for cell in ("gru", "lstm") for readout in ("max", "both")],
    ids=str,
)


def values(*shape, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * np.arange(1, shape[-1] + 1) + 3).astype(np.float32)


@pytest.fixture
def exported(tmp_path):
    def session(network, **options):
        network.export(tmp_path / "network.onnx", **options)
        onnx.checker.check_model(tmp_path / "network.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "network.onnx")

    return session


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@every_network
def test_onnxruntime_gives_the_probabilities_at_any_batch_size_and_length(settings, exported):
    network = ElmanClassifier(**QUICK | settings).fit(values(30, 6, 3), LABELS)
    session = exported(network)
    for shape in [(1, 1, 3), (5, 6, 3), (2, 40, 3)]:
        x = values(*shape, seed=1)
        assert_close(session.run(None, {"x": x})[0], network.predict_proba(x))
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == network.classes_.tolist()


@every_network
def test_padding_is_ignored_when_lengths_are_given(settings, exported):
    network = ElmanClassifier(**QUICK | settings).fit([values(2 + i % 5, 3, seed=i) for i in range(30)], LABELS)
    x, lengths = values(4, 9, 3), np.array([9, 1, 4, 7])
    [found] = exported(network, lengths=True).run(None, {"x": x, "lengths": lengths})
    assert_close(found, network.predict_proba([each[:length] for each, length in zip(x, lengths, strict=True)]))


@every_network
def test_a_single_step_from_a_state_of_zeros_follows_the_whole_sequence(settings, exported):
    network = ElmanClassifier(**QUICK | settings).fit(values(30, 6, 3), LABELS)
    session, x = exported(network, step=True), values(4, 8, 3, seed=1)
    state = np.zeros((4, session.get_inputs()[1].shape[1]), np.float32)
    for step in range(8):
        found, state = session.run(None, {"x": x[:, step], "state": state})
        assert_close(found, network.predict_proba(x[:, : step + 1]))


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@pytest.mark.parametrize("settings", [{}, {"frame": 1}, {"frame": 18, "hop": 6, "downsample": 3}], ids=str)
def test_frames_and_both_directions_at_any_length_with_and_without_padding(cell, settings, exported, tmp_path):
    network = ElmanClassifier(**QUICK | settings | {"hidden": (5, 6)}, cell=cell).fit(values(30, 90, 2), LABELS)
    x, lengths = values(6, 131, 2, seed=1), np.array([131, 1, 2, 90, 19, 44])
    assert_close(exported(network).run(None, {"x": x})[0], network.predict_proba(x))
    [found] = exported(network, lengths=True).run(None, {"x": x, "lengths": lengths})
    assert_close(found, network.predict_proba([each[:length] for each, length in zip(x, lengths, strict=True)]))
    with pytest.raises(InputError, match="causal"):
        network.export(tmp_path / "step.onnx", step=True)


@pytest.mark.parametrize("feed", ["rows", "columns", "whole"])
@pytest.mark.parametrize("shape", [(5,), (6, 9), (6, 9, 3)])
def test_tables_and_images_go_in_as_they_were_trained_on(feed, shape, exported):
    x = np.random.default_rng(0).integers(256, size=(30, *shape), dtype=np.uint8)
    network = ElmanClassifier(**QUICK, feed=feed, colour=len(shape) == 3, scale="unit").fit(x, LABELS)
    assert_close(exported(network).run(None, {"x": x.astype(np.float32)})[0], network.predict_proba(x))


@pytest.mark.parametrize("targets", [(30, 2), (30, 6, 2)])
def test_real_targets_come_out_in_their_own_units(targets, exported):
    x = values(30, 6, 3)
    network = ElmanRegressor(**QUICK).fit(x, values(*targets, seed=2))
    assert_close(exported(network).run(None, {"x": x})[0], network.predict(x))
    if len(targets) == 3:
        [first, _] = exported(network, step=True).run(None, {"x": x[:, 0], "state": np.zeros((30, 7), np.float32)})
        assert_close(first, network.predict(x)[:, 0])


@pytest.mark.parametrize(("offset", "dtype"), [(0, np.float32), (1e8, np.float64)])
def test_inputs_far_from_zero_are_taken_in_float64(offset, dtype, exported):
    series = values(60, 2).astype(np.float64) + offset
    network = ElmanRegressor(**QUICK, task="forecast", window=5).fit(series)
    assert_close(exported(network).run(None, {"x": series[None, -5:].astype(dtype)})[0], network.forecast(1))
    x = series.reshape(30, 2, 2)
    network = ElmanClassifier(**QUICK).fit(x, LABELS)
    assert_close(exported(network).run(None, {"x": x.astype(dtype)})[0], network.predict_proba(x))


def test_a_forecast_has_no_single_step(tmp_path):
    network = ElmanRegressor(**QUICK, task="forecast", window=5).fit(values(60, 2))
    with pytest.raises(InputError, match="no state to carry"):
        network.export(tmp_path / "network.onnx", step=True)


def test_the_command_names_the_ports_and_refuses_other_models_and_existing_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ElmanClassifier(**QUICK).fit(values(30, 6, 3), LABELS).save("elman.h5")
    BayesClassifier().fit(values(30, 6, 3), LABELS).save("bayes.h5")
    assert run_command(["export", "elman.h5", "--out", "network.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["inputs"] == {"x": "float32 (batch, steps, 3)"}
    for words, message in [("elman.h5 --out network.onnx", "exists"), ("bayes.h5 --out other.onnx", "Only Elman")]:
        assert run_command(["export", *words.split()]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "other.onnx").exists()

"""A class at each step, from every form of data and through both front doors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

import parallel_nn
from parallel_nn import ElmanClassifier, InputError
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.models.elman import inference
from parallel_nn.settings.data import DataSettings

QUICK = {"hidden": 16, "epochs": 40, "learning_rate": 0.03, "n_ranks": 1}
OPTIONS = ["--task", "classify-steps", "--hidden", "16", "--epochs", "40", "--learning-rate", "0.03", "-n", "1"]


def recording(steps, seed=0):
    """Each step's label is the sign of the first input a step before."""
    x = np.random.default_rng(seed).choice([-1.5, 1.5], (steps, 2))
    return x, np.where(np.r_[0, x[:-1, 0]] > 0, "s10", "s2")


def recordings(lengths):
    xs, ys = zip(*(recording(length, seed) for seed, length in enumerate(lengths)), strict=True)
    return list(xs), list(ys)


def table(x, y, **others):
    return pd.DataFrame({**others, "t": np.arange(len(x)), "a": x[:, 0], "b": x[:, 1], "label": y})


@pytest.fixture(scope="module")
def from_log():
    return ElmanClassifier(task="classify-steps", **QUICK).fit(*recording(200))


def test_arrays_and_lists_get_answers_laid_out_like_their_labels():
    xs, ys = recordings([12] * 60)
    model = ElmanClassifier(**QUICK).fit(np.array(xs), np.array(ys))
    assert np.array_equal(model.predict(np.array(xs)), ys)
    assert np.array_equal(model.classes_[model.predict_proba(xs).argmax(axis=-1)], ys)
    xs, ys = recordings([5, 9, 14] * 20)
    model = ElmanClassifier(**QUICK).fit(xs, ys)
    assert [found.tolist() for found in model.predict(xs)] == [y.tolist() for y in ys]
    assert [each.shape for each in model.predict_proba(xs[:2])] == [(5, 2), (9, 2)]
    assert model.score(xs, ys) == 1


def test_one_input_needs_no_axis():
    xs, ys = map(np.array, recordings([12] * 60))
    model = ElmanClassifier(task="classify-steps", **QUICK).fit(xs[..., 0], ys)
    assert np.array_equal(model.predict(xs[..., 0]), ys)
    assert np.array_equal(model.predict(xs[0, :, 0]), ys[0])


def test_a_log_of_any_length_is_read_with_its_state_carried(from_log, monkeypatch):
    x, y = recording(301, seed=1)
    whole = from_log.predict_proba(x)
    assert whole.shape == (301, 2) and from_log.score(x[1:], y[1:]) > 0.99
    assert from_log.predict(x[:1]).shape == (1,) and from_log.states(x).shape == (301, 16)
    first, state = from_log.advance(x[:100])
    assert np.array_equal(np.concatenate([first, from_log.advance(x[100:], state)[0]]), whole)
    monkeypatch.setattr(inference, "STRETCH", 64)
    assert np.array_equal(from_log.predict_proba(x), whole)
    assert np.array_equal(from_log.predict_proba([x, x[:70]])[1], whole[:70])


def test_the_exported_network_gives_each_steps_probabilities(from_log, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    x = recording(90, seed=2)[0]
    from_log.export(tmp_path / "steps.onnx")
    (found,) = runtime.InferenceSession(tmp_path / "steps.onnx").run(None, {"x": x[None].astype(np.float32)})
    np.testing.assert_allclose(found[0, :, ::-1], from_log.predict_proba(x), atol=1e-5)  # the run has s2 first


def test_windows_leave_no_step_out_and_a_log_is_divided_in_time():
    x = np.arange(1000.5, 1300)[:, None]
    data = from_arrays(x, np.arange(300) % 3, "classify-steps", settings=DataSettings(holdout=50), validation=0.2)
    train = data.train.gather()
    learned, validated = train.select(slice(-data.validation)), train.select(slice(-data.validation, None))
    for side, steps in ((learned, x[:200]), (validated, x[200:250]), (data.test.patterns, x[250:])):
        side = side.gather()
        assert np.array_equal(np.unique(side.x), steps.ravel())
        assert np.array_equal(side.y.ravel(), (side.x.ravel() - 1000.5) % 3)


def test_a_long_table_gets_a_row_for_each_row_in_its_own_order(call, tmp_path):
    rows = pd.concat(table(x, y, trial=f"r{n}") for n, (x, y) in enumerate(zip(*recordings([9, 14] * 30), strict=True)))
    rows.to_csv(tmp_path / "train.csv", index=False)
    (mixed := rows.sample(frac=1, random_state=0)).to_csv(tmp_path / "mixed.csv", index=False)
    run = tmp_path / "run.h5"
    figures = call("train", "elman", tmp_path / "train.csv", "--sequence", "trial", "--time", "t", *OPTIONS,
                      "--holdout", "0.2", "--out", run)  # fmt: skip
    found = call("predict", run, tmp_path / "mixed.csv", "--probabilities")
    assert figures["test_accuracy"] == 1
    assert [found[name] for name in ("id", "step", "prediction")] == [list(mixed[c]) for c in ("trial", "t", "label")]
    assert np.array_equal(np.array(found["probability_s10"]) > 0.5, mixed.label == "s10")
    assert parallel_nn.load(run).score(mixed.drop(columns="label"), mixed.label) == 1
    scores = call("assess", run, tmp_path / "mixed.csv")
    assert scores["confusion"] == np.diag([(rows.label == label).sum() for label in ("s2", "s10")]).tolist()
    call("report", run, "--out", tmp_path / "report.html")


def test_a_log_gives_the_same_weights_from_a_table_a_prepared_file_and_arrays(from_log, call, tmp_path):
    x, y = recording(200)
    table(x, y).drop(columns="t").to_csv(tmp_path / "log.csv", index=False)
    np.savez(tmp_path / "log.npz", x=x, y=y)
    call("prepare", tmp_path / "log.csv", "--task", "classify-steps", "--out", tmp_path / "log.h5")
    for name in ("log.csv", "log.npz", "log.h5"):
        figures = call("train", "elman", tmp_path / name, *OPTIONS, "--out", tmp_path / "run.h5", "--overwrite")
        assert figures["weights_sha256"] == from_log.figures_["weights_sha256"], name
    framed = ElmanClassifier(task="classify-steps", **QUICK).fit(pd.DataFrame(x, columns=["a", "b"]), pd.Series(y))
    assert np.array_equal(framed.predict_proba(pd.DataFrame(x[:, ::-1], columns=["b", "a"])), from_log.predict_proba(x))


def test_a_warm_start_keeps_the_window_unless_the_task_changes():
    model = ElmanClassifier(task="classify-steps", warm_start=True, hidden=4, epochs=1).fit(*recording(80))
    reading = model.fit(*recording(5000)).run_.encoding.settings
    assert (reading.window, reading.stride) == (20, 5)
    xs, ys = map(np.array, recordings([12] * 10))
    assert model.set_params(task="classify").fit(xs, ys[:, -1]).predict(xs).shape == (10,)


def test_channels_may_come_first(from_log):
    x, y = recording(200)
    model = ElmanClassifier(task="classify-steps", layout="channels-first", **QUICK).fit([x.T], [y])
    assert np.array_equal(model.predict_proba([x.T])[0], from_log.predict_proba(x))


def test_class_weights_count_steps():
    xs, ys = recordings([12] * 20)
    ys = np.where(np.arange(12) < 8, "s2", ys)
    model = ElmanClassifier(class_weights="balanced", epochs=1, learning_rate=1e-12, precision="float32", augment=False)
    found, truth = model.fit(xs, ys).predict_proba(xs).reshape(-1, 2), ys.ravel()
    expected = log_loss(truth, found, sample_weight=compute_sample_weight("balanced", truth))
    assert model.figures_["train_loss"] == pytest.approx(expected, rel=1e-5)


def test_labels_that_do_not_fit_the_steps_are_refused():
    x, y = recording(50)
    with pytest.raises(InputError, match=r"shape \(49,\), and a class at each step needs \(50,\)"):
        ElmanClassifier(task="classify-steps").fit(x, y[1:])
    with pytest.raises(InputError, match="divided in time"):
        ElmanClassifier(task="classify-steps", validation=0.2, split="random").fit(x, y)
    with pytest.raises(InputError, match="continuous"):
        ElmanClassifier(task="classify-steps").fit(x, np.linspace(0, 1, 50))

"""The estimators as scikit-learn and Python expect them."""

import inspect
import pickle
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import parallel_nn
from parallel_nn import (
    BayesClassifier,
    ElmanClassifier,
    ElmanRegressor,
    HopfieldNetwork,
    InputError,
    LinearClassifier,
    SynergeticClassifier,
)
from parallel_nn.settings.elman import ElmanSettings
from tests.processes import run

DIGITS, NUMERALS = (values[:300] for values in load_digits(return_X_y=True))
SMALL = {"hidden": 16, "epochs": 15, "learning_rate": 0.02}
ESTIMATORS = {
    "elman": (ElmanClassifier(**SMALL), {"hidden": [1, 32]}),
    "regressor": (ElmanRegressor(**SMALL), {"hidden": [1, 32]}),
    "hopfield": (HopfieldNetwork(), {"rule": ["hebb", "dense"]}),
    "synergetic": (SynergeticClassifier(), {"attention": [{0: 0, 1: 0, 2: 0}, {}]}),
    "linear": (LinearClassifier(), {"ridge": [1e12, 1]}),
    "bayes": (BayesClassifier(), {"shrinkage": [1, 0.2]}),
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


@pytest.mark.parametrize(
    "estimator",
    [
        *(estimator for estimator, _ in ESTIMATORS.values()),
        LinearClassifier(rule="perceptron", patience=5),
        LinearClassifier(rule="piecewise"),
        LinearClassifier(phi="polynomial"),
        BayesClassifier(covariance="per-class"),
        BayesClassifier(covariance="diagonal"),
    ],
    ids=repr,
)
def test_scikit_learns_checks_all_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@every_estimator
def test_a_search_over_a_pipeline_finds_the_better_setting_and_survives_pickling(name):
    estimator, grid = ESTIMATORS[name]
    [(keyword, values)] = grid.items()
    pipeline = make_pipeline(FunctionTransformer(lambda x: x * 2), estimator)
    y = DIGITS[:, 20] * DIGITS[:, 28] if name == "regressor" else NUMERALS
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__{keyword}": values}, cv=2, error_score="raise")
    best = search.fit(DIGITS, y).best_estimator_[-1]
    assert getattr(best, keyword) == values[1]
    assert pickle.loads(pickle.dumps(best)).predict(DIGITS * 2).tolist() == search.predict(DIGITS).tolist()


@every_estimator
def test_any_dtype_layout_or_container_of_the_same_values_gives_the_same_bits(name):
    estimator, x, y = ESTIMATORS[name][0], DIGITS[:60], NUMERALS[:60]
    read_only = x.copy()
    read_only.flags.writeable = False
    forms = [
        *(x.astype(dtype) for dtype in ("u1", "i2", "i8", "f2", "f4", ">f8", object)),
        *(np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x[::-1].copy()[::-1], read_only),
        *(x.tolist(), pd.DataFrame(x), pd.DataFrame(x).add_prefix("pixel").astype("Int64")),
    ]
    first = clone(estimator).fit(x, y)
    for form in forms:
        fitted = clone(estimator).fit(form, pd.Series(y))
        assert fitted.figures_["weights_sha256"] == first.figures_["weights_sha256"]
        assert fitted.predict(form).tolist() == first.predict(form).tolist() == first.predict(x).tolist()


def test_a_data_frame_is_read_by_its_names_with_text_and_gaps():
    frame = pd.DataFrame({"mass": [1.0, 1.2, np.nan, 3.1, 3.0, 2.9], "island": list("aabbbb")})
    fitted = BayesClassifier().fit(frame, list("xxyyyy"))
    assert fitted.feature_names_in_.tolist() == ["mass", "island"]
    assert fitted.predict(frame[["island", "mass"]]).tolist() == list("xxyyyy")
    with pytest.raises(InputError, match="island"):
        fitted.predict(frame[["mass"]])


@pytest.mark.parametrize("name", ["elman", "bayes", "linear", "synergetic"])
def test_columns_follow_classes_where_natural_order_differs_from_numpys(name):
    labels = np.array([f"s{number + 7}" for number in NUMERALS])
    fitted = clone(ESTIMATORS[name][0]).fit(DIGITS, labels)
    assert fitted.classes_.tolist() == np.unique(labels).tolist()
    columns = getattr(fitted, "decision_function", getattr(fitted, "predict_proba", None))(DIGITS)
    assert fitted.classes_[columns.argmax(axis=1)].tolist() == fitted.predict(DIGITS).tolist()
    if hasattr(fitted, "predict_proba"):
        assert log_loss(labels, fitted.predict_proba(DIGITS)) < 0.3


@pytest.mark.parametrize("rule", ["least-squares", "perceptron", "piecewise"])
def test_the_sign_for_two_classes_follows_classes(rule):
    labels = np.where(NUMERALS == 0, "s10", "s2")
    fitted = LinearClassifier(rule=rule).fit(DIGITS, labels)
    assert ((fitted.decision_function(DIGITS) > 0) == (fitted.predict(DIGITS) == fitted.classes_[1])).all()


@pytest.mark.parametrize("priors", [(1, 2, 7), {"s2": 2, "s3": 7}])
def test_priors_follow_classes_through_a_run_file(priors, tmp_path):
    x, labels = DIGITS[:30], np.resize(["s2", "s10", "s3"], 30)
    BayesClassifier(priors=priors).fit(x, labels).save(tmp_path / "run.h5")
    loaded = parallel_nn.load(tmp_path / "run.h5")
    assert loaded.priors_.tolist() == clone(loaded).fit(x, labels).priors_.tolist() == [0.1, 0.2, 0.7]


@pytest.mark.parametrize(
    "labels", [np.array([True, False]), np.array([7, 3], "u1"), np.array([b"b", b"a"]), [2.0, 1.0]]
)
def test_labels_come_back_in_their_own_type(labels):
    found = BayesClassifier().fit([[0.0], [1.0]], labels).predict([[0.1], [0.9]])
    assert found.dtype == np.asarray(labels).dtype
    assert found.tolist() == list(labels)


def test_the_command_lines_options_are_the_keywords():
    keywords = inspect.signature(ElmanClassifier).parameters
    for setting in fields(ElmanSettings):
        if setting.name != "task":
            assert keywords[setting.name].default == setting.default
            assert f"\n{setting.name} : " in ElmanClassifier.__doc__
    with pytest.raises(TypeError, match="no keyword 'hiden'"):
        ElmanClassifier(hiden=3)


def test_a_bad_setting_is_named_as_a_keyword():
    with pytest.raises(InputError, match="`learning_rate` must be above 0"):
        ElmanClassifier(learning_rate=-1).fit(DIGITS, NUMERALS)


def test_a_subclass_may_have_keywords_of_its_own():
    class Naive(BayesClassifier):
        covariance = "diagonal"

        def __init__(self, shrinkage=0.5):
            self.shrinkage = shrinkage

    assert "variances" in clone(Naive()).fit(DIGITS, NUMERALS).weights_


def test_importing_the_package_loads_no_library():
    code = "import sys, parallel_nn; print(*sorted({'numpy', 'sklearn', 'mpi4py'} & set(sys.modules)))"
    assert run([sys.executable, "-c", code]).stdout.strip() == ""

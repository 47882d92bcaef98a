import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from parallel_nn import BayesClassifier, InputError
from tests.classical_cases import clouds
from tests.reference.classical import default_gaussian_probabilities

COVARIANCES = ["shared", "per-class", "diagonal"]
every_covariance = pytest.mark.parametrize("covariance", COVARIANCES)


@pytest.mark.parametrize(
    ("covariance", "oracle"),
    [("shared", LinearDiscriminantAnalysis()), ("per-class", QuadraticDiscriminantAnalysis(tol=1e-12))],
)
def test_no_shrinkage_is_plain_discriminant_analysis_on_features_of_mixed_scale(covariance, oracle):
    x, labels = load_wine(return_X_y=True)
    found = BayesClassifier(covariance=covariance, shrinkage=0).fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(found, oracle.fit(x, labels).predict_proba(x), rtol=0, atol=1e-8)


@every_covariance
@pytest.mark.parametrize("shape", [(200, 5), (30, 260)])
def test_the_default_is_a_spherical_prior_on_features_in_their_ranges(covariance, shape):
    x, labels, probes = clouds(*shape)
    scales = np.logspace(-9, 9, shape[1])
    found = BayesClassifier(covariance=covariance).fit(x * scales, labels).predict_proba(probes * scales)
    np.testing.assert_allclose(found, default_gaussian_probabilities(x, labels, probes, covariance), atol=1e-9)


@every_covariance
def test_constant_and_collinear_features_and_a_class_of_one_give_sensible_answers(covariance):
    random = np.random.default_rng(0)
    labels = np.array([0] * 40 + [1] * 40 + [2])
    centres = np.array([[0.0, 0], [6, 0], [0, 6]])

    def padded(x):
        return np.column_stack([x, np.full(len(x), 0.1), 2 * x[:, 0] - x[:, 1], x[:, 0]])

    x = centres[labels] + random.normal(size=(81, 2)) * (labels < 2)[:, None] / 2
    fitted = BayesClassifier(covariance=covariance).fit(padded(x), labels)
    assert fitted.predict(padded(centres + 0.4)).tolist() == [0, 1, 2]
    assert np.isfinite(fitted.predict_log_proba(padded(centres * 100) + 5)).all()


@every_covariance
def test_one_pattern_a_class_is_the_nearest_mean(covariance):
    fitted = BayesClassifier(covariance=covariance).fit([[0.5, 1], [2.5, 1]], ["a", "b"])
    assert fitted.predict([[1.4, 1], [1.6, 1]]).tolist() == ["a", "b"]


@every_covariance
def test_features_that_tell_nothing_leave_the_priors(covariance):
    fitted = BayesClassifier(covariance=covariance).fit(np.full((4, 3), 0.1), [0, 0, 1, 1])
    np.testing.assert_allclose(fitted.predict_proba([[0.1, 0.1, 0.1]]), [[0.5, 0.5]])


def test_priors_are_relative_and_one_number_makes_them_equal():
    x, labels, probes = clouds(200, 4)
    for given, priors in [((7, 2, 1), (0.7, 0.2, 0.1)), (1, np.full(3, 1 / 3))]:
        found = BayesClassifier(covariance="diagonal", shrinkage=0, priors=given).fit(x, labels).predict_proba(probes)
        np.testing.assert_allclose(found, GaussianNB(priors=priors).fit(x, labels).predict_proba(probes), atol=1e-10)
    with pytest.raises(InputError, match="2 numbers, but the data has 3 classes"):
        BayesClassifier(priors=(1, 2)).fit(x, labels)


@pytest.mark.parametrize("form", ["scatter", "gram"])
def test_without_shrinkage_a_repeated_feature_changes_nothing_or_is_refused(form):
    x, labels, probes = clouds(90, 4)
    columns = [0, 1, 2, 3, 0]
    found = BayesClassifier(shrinkage=0, form=form).fit(x[:, columns], labels).predict_proba(probes[:, columns])
    np.testing.assert_allclose(found, LinearDiscriminantAnalysis().fit(x, labels).predict_proba(probes), atol=1e-8)
    with pytest.raises(InputError, match="singular covariance"):
        BayesClassifier(covariance="per-class", shrinkage=0, form=form).fit(x[:, columns], labels)


def test_a_pattern_whose_score_overflows_is_named():
    x, labels, _ = clouds(30, 2)
    with pytest.raises(InputError, match="Pattern 1 is so far"):
        BayesClassifier(covariance="per-class").fit(x * 1e-200, labels).predict([[0, 0], [1, 0]])


def test_a_scatter_beyond_any_memory_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="GB of memory"):
        BayesClassifier(form="scatter").fit(np.eye(2, 2_000_000, dtype=np.uint8), [0, 1])

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.errors import InputError
from parallel_nn.jobs.recalling import recall
from parallel_nn.models.patterns import Patterns
from parallel_nn.models.synergetic.dynamics import NOBODY, TIED, Competition
from parallel_nn.models.synergetic.features import features as feature_rows
from parallel_nn.settings.recall import AttentionSettings, RecallSettings
from tests.memories import faces, run_of, synergetic
from tests.reference import synergetic as reference

NAMES = ("ann", "bob", "cy", "di")


@pytest.mark.parametrize("each", [3, 40], ids=["fewer images than pixels", "more"])
@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("features", ["pixels", "fourier"])
@pytest.mark.parametrize("prototypes", ["mean", "melt"])
def test_adjoints_equal_their_definition_despite_duplicates(prototypes, features, ridge, each):
    images, y = faces(4, each)
    images[1] = images[0]
    x = reference.fourier(images) if features == "fourier" else reference.normalised(images)
    vectors = reference.prototypes(x, y)
    expected = reference.melt(x, y, ridge) if prototypes == "melt" else reference.adjoints(vectors, ridge)
    weights = run_of("synergetic", images, y, prototypes=prototypes, features=features, ridge=ridge).weights
    np.testing.assert_allclose(weights["prototypes"], vectors, atol=1e-12)
    np.testing.assert_allclose(weights["adjoints"], expected, atol=1e-8)


@pytest.mark.parametrize("prototypes", ["mean", "melt"])
def test_one_image_under_two_names_is_a_tie_and_harms_no_other(prototypes):
    images, y = faces(4, 1)
    images[3] = images[0]
    model = synergetic(images, y, prototypes=prototypes)
    found = recall(model, Patterns(images))
    assert [model.outcomes[number] for number in found["outcome"]] == ["tie", "stored", "stored", "tie"]
    assert found["prediction"].tolist() == [-1, 1, 2, -1]


@pytest.mark.parametrize(
    ("start", "winner", "end"),
    [
        ((0.5, 0.5), TIED, (3**-0.5, 3**-0.5)),
        ((-0.9, 0.3), 0, (-1, 0)),
        ((200, 100), 0, (1, 0)),
        ((0, 0), NOBODY, (0, 0)),
    ],
)
def test_ties_negatives_and_huge_starts(start, winner, end):
    competition, xi = Competition(np.ones(2)), np.array([start], float)
    assert competition.winners(xi).tolist() == [winner]
    np.testing.assert_allclose(competition.course(xi)["order_parameters"][0, -1], end, atol=2e-3)


def test_winners_under_unequal_attention_are_runge_kuttas():
    rng = np.random.default_rng(0)
    xi, attention = rng.normal(0, 0.4, (300, 5)), rng.uniform(0.5, 1.5, (300, 5))
    expected = abs(reference.runge_kutta(xi, attention)).argmax(axis=1)
    assert (Competition(attention).winners(xi) == expected).mean() > 0.98
    assert (abs(xi).argmax(axis=1) == expected).mean() < 0.7


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1e-3, 1, 1e3]))
def test_the_energy_never_rises_and_the_course_ends_at_the_winner(seed, scale):
    rng = np.random.default_rng(seed)
    xi, competition = scale * rng.normal(size=(3, 4)), Competition(np.r_[1, rng.uniform(-0.5, 1.5, 3)], 1.3, 0.8)
    course = competition.course(xi)["order_parameters"]
    assert (np.diff(competition.energy(course)) <= 1e-12).all()
    np.testing.assert_array_equal(abs(course[:, -1]).argmax(axis=1), competition.winners(xi))


@pytest.mark.parametrize(("attention", "winner"), [(0.51, 0), (0.49, 1), (0, 1), (-1, 1)])
def test_a_class_needs_half_the_top_attention(attention, winner):
    assert Competition(np.array([attention, 1.0])).winners(np.array([[0.7, 0.01]])).tolist() == [winner]


@pytest.mark.parametrize("prototypes", ["mean", "melt"])
def test_a_class_without_attention_is_never_recognised(prototypes):
    images, y = faces(4, 1)
    model = synergetic(images, y, prototypes=prototypes)
    model.attend(AttentionSettings(attention="bob=0, cy=-2"), NAMES)
    prediction = model.predict(Patterns(images))["prediction"]
    assert prediction[[0, 3]].tolist() == [0, 3] and not {1, 2} & set(prediction)


@pytest.mark.parametrize(("entry", "message"), [("eve=1", "ann, bob"), ("ann", "CLASS=VALUE"), ("ann=nan", "number")])
def test_bad_attention_is_explained(entry, message):
    with pytest.raises(InputError, match=message):
        synergetic(*faces(4, 1)).attend(AttentionSettings(attention=entry), NAMES)


def test_a_negative_is_recognised_as_inverted_and_noise_is_removed():
    images, y = faces(4, 1, (16, 16))
    model = synergetic(images, y)
    found = recall(model, Patterns(255 - images), RecallSettings(noise=0.1, occlude=0.2))
    assert found["exact"].all() and {model.outcomes[number] for number in found["outcome"]} == {"inverted"}
    np.testing.assert_allclose(found["x"], 255 - images, atol=4)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("shape", [(7,), (8,), (5, 7), (4, 6), (1, 5), (6, 1), (4, 5, 3)])
def test_half_the_spectrum_gives_the_whole_ones_features(shape, dtype):
    x = np.random.default_rng(0).integers(0, 256, (4, *shape)).astype(dtype)
    x[3] = 77
    centred = reference.normalised(x[:3]).reshape(3, *shape)
    expected = reference.normalised(np.sqrt(abs(np.fft.fftn(centred, axes=(1, 2)[: len(shape)])).round(13)))
    found = feature_rows(x.reshape(4, -1), shape, "fourier")
    np.testing.assert_allclose(found[:3], expected, atol=1e-10)
    assert not found[3].any()


def test_fourier_features_ignore_a_cyclic_shift():
    images, y = faces(4, 3)
    model = synergetic(images, y, features="fourier")
    still, shifted = (model.predict(Patterns(np.roll(images, by, (1, 2)))) for by in (0, (4, -2)))
    np.testing.assert_allclose(shifted["order_parameters"], still["order_parameters"], atol=1e-9)
    np.testing.assert_array_equal(shifted["prediction"], y)


def test_a_scene_is_taken_apart_strongest_first_and_the_search_stops():
    images, y = faces(4, 1, (16, 16))
    scenes = Patterns(np.array([0.6 * images[2] + 0.4 * images[0], 0.5 * images[1] + 0.5 * images[3], images[1]]))
    found = recall(synergetic(images, y, prototypes="mean"), scenes, RecallSettings(scene=3))["scene"]
    assert found[0].tolist() == [2, 0, -1] and sorted(found[1]) == [-1, 1, 3] and found[2].tolist() == [1, -1, -1]


@pytest.mark.parametrize("competition", [0.3, 1, 3])
def test_perception_of_an_ambiguous_pattern_alternates_and_follows_attention(competition):
    def seen(attention):
        course = Competition(np.array(attention), competition).oscillation(np.array([[0.5, 0.5, 0.05]]))
        return abs(course["order_parameters"][0]).argmax(axis=1)

    even, biased = seen([1.0, 1, 1]), seen([1.0, 0.9, 1])
    assert np.count_nonzero(np.diff(even[len(even) // 2 :])) >= 3 and set(even) == {0, 1}
    assert (biased == 0).mean() > (even == 0).mean() + 0.03


def test_the_suggested_level_rejects_strangers_and_keeps_new_images_of_known_classes():
    images, y = faces(8, 12, (16, 16))
    known = (y < 4) & (np.arange(96) % 12 < 4)
    run, model = run_of("synergetic", images[known], y[known]), synergetic(images[known], y[known])
    x, labels = reference.normalised(images[known]), y[known]
    left_out = [
        reference.residual(reference.prototypes(np.delete(x, i, 0), np.delete(labels, i)), x[i]) for i in range(16)
    ]
    assert run.figures["suggested_reject"] == pytest.approx(np.quantile(left_out, 0.95), abs=1e-3)
    model.attend(AttentionSettings(reject=run.figures["suggested_reject"]), ())
    found = model.predict(Patterns(images))
    expected = [reference.residual(reference.prototypes(x, labels), q) for q in reference.normalised(images)]
    np.testing.assert_allclose(found["residual"], expected, atol=1e-9)
    assert (found["prediction"][y >= 4] == -1).all() and (found["prediction"] == y)[y < 4].mean() > 0.9


def test_a_blank_image_is_refused_in_training_and_unknown_later():
    images, y = faces(4, 2)
    model = synergetic(images, y)
    images[5] = 77
    assert model.predict(Patterns(images))["prediction"][4:7].tolist() == [2, -1, 3]
    with pytest.raises(InputError, match="Image 6 of 8 is blank"):
        synergetic(images, y)


def test_melt_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="--prototypes mean"):
        synergetic(*faces(4, 20, (30, 30)), memory=0.001)

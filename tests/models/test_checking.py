"""A model refuses arrays that its settings do not make, before any kernel sees them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from parallel_nn.data.in_memory import from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.training import untrained
from parallel_nn.models import catalogue
from parallel_nn.models.exchange import Alone
from parallel_nn.models.model import Batch
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.storage.runs import read_run, write_run
from tests.memories import faces, run_of

IMAGES, LABELS = faces(3, 4)
RULES = ("hebb", "centred", "storkey", "projection", "perceptron", "dense")
CASES = [
    *(("bayes", {"covariance": kind}) for kind in ("shared", "per-class", "diagonal")),
    ("bayes", {"covariance": "per-class", "form": "gram"}),
    *(("linear", {"rule": rule, "epochs": 2}) for rule in ("least-squares", "perceptron", "piecewise")),
    ("linear", {"multiclass": "cascade"}),
    ("linear", {"phi": "random", "phi_features": 9}),
    *(("hopfield", {"rule": rule, "epochs": 2}) for rule in RULES),
    ("hopfield", {"rule": "hebb", "thresholds": "midpoint"}),
    ("synergetic", {}),
    ("synergetic", {"prototypes": "mean", "features": "fourier"}),
]


@pytest.fixture(scope="module")
def runs():
    return [run_of(model, IMAGES, LABELS, **options) for model, options in CASES]


def check(run, **changes):
    run = replace(run, **changes)
    catalogue.build(run.model, run.settings, run.problem).check(run.weights, run.progress)


def test_a_missing_foreign_or_misshapen_weight_is_refused(runs):
    for run in runs:
        check(run)
        with pytest.raises(ValueError, match="no array other"):
            check(run, weights={**run.weights, "other": np.zeros(1)})
        for name, values in run.weights.items():
            rest = {other: run.weights[other] for other in run.weights if other != name}
            changed = values[..., 1:], values[:0], values[None], values.astype(complex)
            for weights in (rest, *({**rest, name: each} for each in changed)):
                with pytest.raises(ValueError, match="array"):
                    check(run, weights=weights)


def test_the_settings_of_one_run_do_not_pass_with_the_arrays_of_another(runs):
    for run, other in itertools.permutations(runs, 2):
        if run.model == other.model:
            with pytest.raises(ValueError, match="array"):
                check(run, settings=other.settings)


@pytest.mark.parametrize("change", [{"shape": (9, 6)}, {"shape": (9, 70)}, {"classes": 2}], ids=str)
def test_a_file_that_misstates_its_problem_is_damaged(runs, change, tmp_path):
    for run in runs:
        with pytest.raises(ValueError, match="its "):
            check(run, problem=replace(run.problem, **change))
    write_run(tmp_path / "run.h5", replace(run, problem=replace(run.problem, **change)))
    with pytest.raises(InputError, match="damaged"):
        read_run(tmp_path / "run.h5")


@pytest.mark.parametrize("owners", [[0, 1, 3], [-1, 0, 1], [1, 0, 2]])
def test_pieces_must_belong_to_the_classes_in_order(owners):
    run = run_of("linear", IMAGES, LABELS, rule="piecewise", pieces=1)
    with pytest.raises(ValueError, match="classes"):
        check(run, weights={**run.weights, "owners": np.array(owners)})


@pytest.mark.parametrize("side", [3, 9], ids=["more patterns than values", "fewer"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_the_state_before_every_step_is_a_sound_checkpoint(name, options, side):
    settings = settings_class(name)(lanes=1, **options)
    data = from_arrays(*faces(3, 4, (side, side)), settings.purpose)
    model, numbers = untrained(name, settings, data), np.arange(len(data.train))
    model.start(model.initial(data.train), Alone(1))
    for step in range(model.plan.steps):
        groups = {"weights": {}, "progress": {}}
        for path, values in model.state().items():
            groups[path.split("/")[0]][path.split("/")[1]] = values
        model.check_unfinished(*groups.values())
        with pytest.raises(ValueError, match="no array other"):
            model.check_unfinished(groups["weights"], {**groups["progress"], "other": numbers})
        batch = Batch(step, range(1), data.train, numbers, numbers, np.array([0, len(numbers)]))
        if model.plan.gathers and not step:
            model.keep(model.rows(batch))
            continue
        total = np.empty(*model.partial_spec(step))
        model.partial(batch, total)
        model.update(total, step)

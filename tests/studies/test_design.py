import numpy as np
import pytest

from parallel_nn.cluster.blas import one_thread
from parallel_nn.cost_model.hardware import ASSUMED_BETWEEN, ASSUMED_WITHIN, Compute, Hardware
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.training import untrained
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.study import StudySettings
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.measure import calibration, machine, subsets, target
from parallel_nn.studies.measure.design import Design
from parallel_nn.studies.measure.runner import usual_counts
from parallel_nn.studies.records import Origin, Trial


def data(purpose="classify"):
    x = np.random.default_rng(0).integers(0, 256, (240, 8, 8), dtype=np.uint8)
    return from_arrays(x, np.arange(240) // 80, purpose)


def design(counts, model="elman", settings=None, **study):
    settings = settings_class(model).pick({"batch": 32, **(settings or {})})
    return Design(model, settings, data(settings.purpose), StudySettings(**study), counts, None)


def cases(*arguments, known=(), **options):
    return design(*arguments, **options).cases(known)


def test_lanes_are_raised_for_the_largest_count_and_quicker_sequential_settings_are_timed_too():
    found = cases([1, 2, 12])
    assert {case.cut.lanes for case in found if case.ranks > 1} == {16}
    assert {case.cut.lanes for case in found if case.ranks == 1} == {16, 2, 1}


def test_default_lanes_that_suffice_need_one_sequential_run():
    assert cases([1, 2]) == [Case(Cut("patterns", 2, None)), Case(Cut("patterns", 2, None), 2, "auto")]


def test_the_users_lanes_stay_and_lanes_never_exceed_the_batch():
    assert cases([1, 12], settings={"lanes": 2})[-1].cut.lanes == 2
    assert cases([1, 100])[-1].cut.lanes == 32


def test_no_ranks_are_launched_that_would_have_no_work():
    found = cases([1, 2, 3, 100], settings={"lanes": 2})
    assert [case.ranks for case in found if case.ranks > 1] == [2]
    assert [case.ranks for case in cases([1, 100]) if case.ranks > 1] == [32]


def test_runs_grow_with_the_largest_count():
    steps = [design([1, most], settings={"epochs": 10**6}).steps for most in (2, 50, 100)]
    assert steps[1] == pytest.approx(10 * steps[0], rel=0.01) and steps[2] == pytest.approx(2 * steps[1], rel=0.01)


def test_compared_partitions_learn_alike():
    compared = design([1, 2], settings={"hidden": (64,), "batch": 240}, partition="patterns,neurons")
    learning = {
        (each.optimizer, each.precision) for each in (compared.built(case).settings for case in compared.cases([]))
    }
    assert learning == {("adam", "float32")}
    alone = design([1, 2], settings={"hidden": (64,), "batch": 240})
    assert alone.built(alone.cases([])[0]).settings.optimizer == "muon"


@pytest.mark.parametrize(
    ("settings", "study", "phase", "rule"),
    [
        ({}, {}, "recall", "auto"),
        ({}, {"phase": "store"}, "store", "hebb"),
        ({}, {"reduce": "star"}, "store", "hebb"),
        ({"rule": "storkey"}, {}, "store", "storkey"),
        ({"rule": "hebb"}, {"phase": "recall"}, "recall", "hebb"),
    ],
)
def test_a_hopfield_study_times_sums_or_recall_and_never_packing_alone(settings, study, phase, rule):
    subject = design([1, 2], "hopfield", settings, **study).subject(Origin())
    assert (subject.phase, subject.settings["rule"]) == (phase, rule)


def test_the_search_finds_the_fewest_epochs_that_reach_the_target():
    for needed in range(1, 24):
        trials = target.search(lambda epochs: Trial(epochs, epochs, epochs / 100, ""), needed / 100, most_epochs=20)
        reached = [trial.epochs for trial in trials if trial.epochs >= needed]
        assert reached[:1] == [needed] * (needed <= 20) and trials[-1].epochs <= 20 and len(trials) <= 9


def test_each_partition_is_cut_finely_enough():
    found = cases([1, 32], settings={"hidden": (32, 32)}, partition="neurons,layers,grid")
    expected = [Cut("neurons", 1, 32), Cut("layers", 2, None), Cut("grid", 8, 4)]
    assert [case.cut for case in found if case.ranks > 1] == expected


def test_a_later_job_takes_the_folders_lanes_if_they_suffice():
    assert cases([1, 2], known=[Cut("patterns", 16, None)])[-1].cut.lanes == 16
    assert cases([1, 32], known=[Cut("patterns", 16, None)])[-1].cut.lanes == 32


def test_choices_that_cannot_differ_or_cannot_run_are_left_out_of_a_comparison():
    found = cases(
        [1, 2], settings={"hidden": (8, 8)}, partition="patterns,layers", reduce="tree,star", dedicated_master="no,yes"
    )
    assert [case.cut.partition for case in found if case.ranks > 1] == ["patterns"] * 4 + ["layers"]
    with pytest.raises(InputError, match="no use for --dedicated-master"):
        cases([1, 2], partition="layers", dedicated_master="yes")
    with pytest.raises(InputError, match="splits only its patterns"):
        cases([1, 2], "bayes", partition="neurons")


def test_weak_scaling_keeps_a_ranks_patterns_batch_and_lanes():
    weak = design([1, 3], weak=True)
    one, three = (weak.built(case) for case in weak.cases([]) if case.ranks == case.size)
    assert (three.problem.patterns, three.plan.batch, three.plan.lanes) == (240, 3 * one.plan.batch, 3 * one.plan.lanes)
    assert (three.plan.epoch_steps, three.plan.epochs) == (one.plan.epoch_steps, one.plan.epochs)
    with pytest.raises(InputError, match="--weak cannot give each of 100 ranks"):
        design([1, 100], weak=True)


def test_a_smaller_problem_keeps_every_class():
    assert np.bincount(subsets.stratified(data().train, 30).targets).tolist() == [10, 10, 10]


def test_the_default_counts_suit_the_cores():
    assert [usual_counts(cores) for cores in (1, 2, 6, 24)] == [
        [1, 2],
        [1, 2],
        [1, 2, 3, 4, 6],
        [1, 2, 3, 4, 8, 16, 24],
    ]


def test_a_binding_is_written_as_spans():
    assert machine.spans([0, 1, 2, 5, 7, 8]) == "0-2,5,7-8"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("elman", {"hidden": (16, 16), "batch": 64, "lanes": 8}),
        *(("elman", {"hidden": (16, 16), "batch": 64, "partition": each}) for each in ("neurons", "layers", "grid")),
        ("hopfield", {"rule": "projection"}),
        ("hopfield", {"rule": "centred"}),
        ("hopfield", {"rule": "centred", "partition": "neurons"}),
        ("hopfield", {"rule": "storkey"}),
        ("hopfield", {"rule": "perceptron", "epochs": 3}),
        ("synergetic", {}),
        ("linear", {"rule": "perceptron", "epochs": 3}),
        ("linear", {"rule": "piecewise", "epochs": 3}),
        ("bayes", {"covariance": "per-class"}),
        ("bayes", {"form": "gram"}),
    ],
)
def test_every_model_and_partition_can_be_calibrated_and_predicted(name, settings, monkeypatch):
    monkeypatch.setattr(calibration, "SHARE_SECONDS", 0.001)
    settings = settings_class(name)(**settings)
    split = data(settings.purpose)
    model = untrained(name, settings, split)
    work = Workload.of(model)
    with one_thread():
        found = calibration.time_shares(model, model.initial(split.train), split.train, [2, 4], min(work.steps, 8))
    hardware = Hardware(Compute.pooled([found]), ASSUMED_WITHIN, ASSUMED_BETWEEN)
    assert len({flops for flops, _ in found.partial}) == (1 if work.pipelined else 3)
    assert all(0 < CostModel(work, hardware, work.steps).seconds_on(ranks, 2) < np.inf for ranks in range(1, 9))

import pytest

from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import ASSUMED_WITHIN, Compute, Hardware, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.errors import InputError
from parallel_nn.settings.study import PlanSettings, StudySettings
from parallel_nn.studies.analysis.planning import plan
from parallel_nn.studies.analysis.summary import summarise
from tests.made_studies import calibration, workload, write_study


def test_a_point_has_the_figures_that_its_runs_give(tmp_path):
    study = summarise(write_study(tmp_path, {1: [10, 11, 9], 4: [4, 3.9, 50]}))
    point = study.points[1]
    assert (study.sequential_seconds, point.seconds, point.speedup, point.efficiency) == (10, 4, 2.5, 0.625)
    assert point.serial_fraction == pytest.approx(0.2)
    assert point.speedup_interval[0] < 2.5 < point.speedup_interval[1]
    assert (point.load_balance, point.communication_efficiency) == pytest.approx((0.5 / 0.8, 0.8))
    assert point.predicted_seconds == pytest.approx(2.5, rel=1e-3)


def test_predictions_do_not_depend_on_the_timings_that_they_predict(tmp_path):
    studies = [summarise(write_study(tmp_path / str(time), {1: [10], 2: [time]})) for time in (5, 500)]
    first, second = ([point.predicted_seconds for point in study.points] for study in studies)
    assert first == second


def test_an_optimum_at_the_largest_count_is_a_lower_bound(tmp_path):
    rising = summarise(write_study(tmp_path / "rising", {1: [10], 2: [5], 4: [3]})).optimal_ranks
    turning = summarise(write_study(tmp_path / "turning", {1: [10], 2: [5], 4: [6]})).optimal_ranks
    assert (rising.measured, rising.measured_at_least) == (4, True)
    assert (turning.measured, turning.measured_at_least) == (2, False)


def test_labelled_points_are_never_recommended_however_fast(tmp_path):
    study = summarise(write_study(tmp_path, {1: [10], 2: [6], 3: [1], 8: [0.5]}, work=workload(lanes=2), cores=4))
    assert [point.labels for point in study.points] == [[], [], ["idle ranks"], ["idle ranks", "oversubscribed"]]
    assert (study.optimal_ranks.measured, study.optimal_ranks.predicted) == (2, 2)


def test_a_run_with_other_weights_is_found(tmp_path):
    study = summarise(write_study(tmp_path, {1: [10], 2: [5], 4: [3]}, other_weights=[4]))
    assert not study.identical_weights
    assert [point.identical_weights for point in study.points] == [True, True, False]


def test_a_damaged_measurement_is_named(tmp_path):
    damaged = sorted((write_study(tmp_path, {1: [10], 2: [5]}) / "measurements").iterdir())[1]
    damaged.write_bytes(damaged.read_bytes()[:500])
    with pytest.raises(InputError, match=f"{damaged.name} is damaged"):
        summarise(tmp_path)


def planned(folder, work, reduce="tree", **settings):
    return plan(
        write_study(folder, {1: [10], 2: [5]}, work=work, reduce=reduce), PlanSettings(reduce=reduce, **settings)
    )


def test_a_plan_is_for_the_whole_training_on_the_described_cluster(tmp_path):
    found = planned(tmp_path, workload(64), "star", cores_per_node=1, latency="1ns", bandwidth="80Mbit")
    points = {point.ranks: point for point in found.points}
    assert found.prediction and found.cluster.bandwidth_source == "given"
    assert points[1].seconds == pytest.approx(50)
    assert points[2].seconds == pytest.approx(50 * (0.5 + 0.02), rel=1e-3)
    assert points[2].core_hours == pytest.approx(2 * points[2].seconds / 3600)
    assert (found.optimal_ranks, found.efficient_ranks, found.limit) == (8, 4, "bandwidth")
    assert "--reduce tree" in found.advice
    assert "--reduce tree" in [remedy.setting for remedy in found.remedies]
    assert points[1024].idle_ranks == 960


@pytest.mark.parametrize(
    ("work", "settings", "limit", "setting"),
    [
        (workload(16), {}, "lanes", "--lanes"),
        (workload(1024, 8), {"latency": "1us", "max_ranks": 4096}, "batch", "--batch"),
        (workload(1024), {"max_ranks": 8}, "max-ranks", "--max-ranks"),
        (workload(1024, 8), {"latency": "20ms"}, "latency", "--batch"),
    ],
)
def test_a_plan_names_the_limit_and_the_setting_that_lifts_it(tmp_path, work, settings, limit, setting):
    found = planned(tmp_path, work, **settings)
    assert found.limit == limit
    assert setting in found.advice
    assert found.optimal_at_least == (limit == "max-ranks")


def test_a_remedy_predicts_what_a_plan_with_its_setting_predicts(tmp_path):
    remedies = {remedy.setting: remedy for remedy in planned(tmp_path, workload(16)).remedies}
    wider = plan(tmp_path, PlanSettings(lanes=64, reduce="tree"))
    assert remedies["--lanes 64"].optimal_ranks == wider.optimal_ranks == 64
    assert remedies["--lanes 64"].seconds == min(point.seconds for point in wider.points)


def test_a_plan_takes_the_fastest_route_whichever_was_timed_and_advises_no_other_batch(tmp_path):
    network = {"cores_per_node": 1, "latency": "1us", "bandwidth": "80Mbit", "max_ranks": 64}
    found = plan(write_study(tmp_path, {1: [10], 2: [5]}, work=workload(64), reduce="star"), PlanSettings(**network))
    assert found.reduce != "star" and {found.reduce, *(each.reduce for each in found.alternatives)} == set(STRATEGIES)
    assert all(found.seconds <= each.seconds for each in found.alternatives)
    assert found.options[-4:] == ["--reduce", found.reduce, "-n", str(found.optimal_ranks)]
    assert not any("--batch" in remedy.options for remedy in found.remedies)


def test_the_limit_of_the_sharded_route_is_found_too(tmp_path):
    found = planned(tmp_path, workload(1024, 8, elementwise=True, replicated=True), "sharded", latency="20ms")
    assert (found.reduce, found.limit) == ("sharded", "latency") and 4 <= found.optimal_ranks < 128


@pytest.mark.parametrize("route", STRATEGIES)
@pytest.mark.parametrize(("lanes", "node", "rate"), [(64, 1, 1e7), (12, 1, 3e6), (48, 6, 1e6), (24, 32, 1e9)])
def test_the_quick_search_finds_the_least_of_the_whole_curve(route, lanes, node, rate):
    work = workload(lanes, elementwise=True, replicated=True)
    hardware = Hardware(Compute.pooled([calibration(work)]), ASSUMED_WITHIN, Wire.described(1e-3, rate))
    model = CostModel(work, hardware, 10, route)
    assert min(optimum.search(model, 64, node).values()) == min(optimum.curve(model, 64, node).values())


def test_a_range_spans_the_calibrations_and_a_plan_says_when_they_are_noisy_or_stretched(tmp_path):
    def warned(name, paces, **settings):
        found = plan(write_study(tmp_path / name, {1: [10], 2: [5]}, paces=paces), PlanSettings(**settings))
        return found.points[0].seconds_range, " ".join(found.warnings)

    between, said = warned("noisy", (0.8, 1.0, 1.4), max_ranks=1)
    assert between == pytest.approx((40 / 1.1, 70 * 1.1)) and "differ by 75%" in said and "stretched" not in said
    between, said = warned("steady", (1.0, 1.0), cores_per_node=64)
    assert between == pytest.approx((50 / 1.1, 55)) and "noisy" not in said and "stretched here to 16" in said


def test_the_plan_command_marks_its_figures_as_predictions_and_refuses_what_is_no_study(tmp_path, cli):
    write_study(tmp_path / "study", {1: [10], 2: [5]})
    said = cli("plan", "study", "--max-ranks", 4096).stdout
    assert said.startswith("PREDICTED") and "assumed" in said and "fastest count: 16" in said
    assert "holds no study" in cli("plan", ".", status=2).stderr
    assert "more than the 1024 patterns" in cli("plan", "study", "--lanes", 2048, status=2).stderr


@pytest.mark.parametrize(
    ("text", "rate"), [("1Gbit", 1.25e8), ("100 Mbit/s", 1.25e7), ("10Gbps", 1.25e9), ("2GB", 2e9)]
)
def test_bandwidths_tell_bits_from_bytes(text, rate):
    assert PlanSettings(bandwidth=text, latency="0.05ms").network() == pytest.approx((5e-5, rate))


@pytest.mark.parametrize("wrong", [{"latency": "50"}, {"latency": "-1us"}, {"bandwidth": "fast"}, {"bandwidth": "0MB"}])
def test_a_figure_without_a_sensible_unit_is_refused(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))} must be"):
        PlanSettings(**wrong)


@pytest.mark.parametrize("text", ["", " ", "1,,2", "1,", "two", "0", "-2", "2.5", "4-2", "1-999999999"])
def test_malformed_rank_counts_are_refused(text):
    with pytest.raises(InputError, match="--ranks must list counts"):
        StudySettings(ranks=text)


def test_rank_counts_take_spans():
    assert StudySettings(ranks="2-4, 8").ranks == (2, 3, 4, 8)

import math
from dataclasses import replace

import pytest

from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.cluster.update.on_master import StarUpdate
from parallel_nn.cluster.update.schedule import ShareWeights
from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Compute, Curve, Hardware, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.models.model import Cost
from tests.made_studies import FLOPS, calibration, link, workload

HOP = 0.01
"""A message of 1e5 bytes on the slow link."""
SLOW, FREE = Wire.pooled([link(0, 1e7)]), Wire.pooled([link(0, math.inf)])


def model(work=None, route="tree", within=SLOW, between=SLOW, dedicated=False, **constants):
    """Of a single step, which all ranks begin together."""
    work = work or workload()
    hardware = Hardware(Compute.pooled([calibration(work, **constants)]), within, between, longest_nap=0, deciding=0)
    return CostModel(work, hardware, 1, route, dedicated)


@pytest.mark.parametrize("ranks", [1, 2, 4, 8, 16])
def test_a_star_and_a_tree_follow_their_textbook_formulas(ranks):
    assert model(route="star").seconds_on(ranks, 1) == pytest.approx(1 / ranks + 2 * (ranks - 1) * HOP)
    assert model(route="tree").seconds_on(ranks, 1) == pytest.approx(1 / ranks + 2 * math.log2(ranks) * HOP)


@pytest.mark.parametrize("ranks", [1, 2, 4, 8, 16])
def test_halving_and_doubling_follow_their_textbook_formula(ranks):
    sharded = model(workload(elementwise=True, replicated=True), route="sharded")
    assert sharded.seconds_on(ranks, 1) == pytest.approx(1 / ranks + 2 * (ranks - 1) / ranks * HOP)


@pytest.mark.parametrize(("message", "latencies"), [(1e3, 2), (1e5, 4)])
def test_a_swap_goes_at_the_pace_of_both_directions_and_a_long_one_waits_for_its_receiver(message, latencies):
    wire = Wire.pooled([replace(link(0.001, 1e7), swap=link(0.001, 5e6).one_way, late=[(1, 0)])])
    sharded = model(workload(message=message, elementwise=True, replicated=True), "sharded", between=wire)
    assert sharded.seconds_on(2, 1) == pytest.approx(1 / 2 + message / 5e6 + latencies * 0.001)


@pytest.mark.parametrize("ranks", range(1, 20))
def test_ranks_hold_whole_lanes(ranks):
    assert model(within=FREE).seconds_on(ranks, 99) == pytest.approx(math.ceil(16 / ranks) / 16)


def test_a_run_of_lanes_sends_a_message_for_each_subtree_unless_sums_are_exact():
    # Of 16 lanes, three ranks hold 0-4, 5-9 and 10-15. The second sends 5, 6-7 and 8-9; the third 10-11 and 12-15.
    slow = Wire.pooled([link(0, 1e5)])
    assert model(route="star", between=slow).seconds_on(3, 1) == pytest.approx(5 / 16 + 5 + 2)
    assert model(workload(exact=True), "star", between=slow).seconds_on(3, 1) == pytest.approx(5 / 16 + 2 + 2)


def test_each_partial_result_that_arrives_is_merged_once():
    merging = model(route="star", between=FREE, merge=[(1e5, 0.02)])
    assert merging.seconds_on(8, 1) == pytest.approx(1 / 8 + 7 * 0.02)


def test_only_messages_that_leave_a_node_take_the_network():
    assert model(within=FREE).seconds_on(16, 4) == pytest.approx(1 / 16 + 2 * 2 * HOP)
    assert model(within=FREE).seconds(["a", "b", "a", "b"]) == pytest.approx(1 / 4 + 2 * HOP)


def test_a_dedicated_master_leaves_the_lanes_to_the_others():
    assert model(route="star", dedicated=True).seconds_on(5, 1) == pytest.approx(1 / 4 + 2 * 4 * HOP)


def test_a_message_that_need_not_wait_for_its_receiver_overlaps_with_compute():
    eager = replace(SLOW, late=Curve([(1, 0.0)]))
    # Rank 1 has its node to itself, and so ends long before the master.
    nodes, slower = ["a", "b", "a", "a"], {"crowd": 3, "crowding": 2.0, "within": FREE}
    assert model(route="star", between=SLOW, **slower).seconds(nodes) == pytest.approx(2 / 4 + 2 * HOP)
    assert model(route="star", between=eager, **slower).seconds(nodes) == pytest.approx(2 / 4 + HOP)


def test_a_rank_that_has_waited_long_answers_half_a_nap_late():
    awake = model(workload(lanes=3), between=FREE)
    napping = replace(awake, hardware=replace(awake.hardware, longest_nap=0.002))
    assert napping.seconds_on(2, 1) == pytest.approx(awake.seconds_on(2, 1) + 0.001)


def test_ranks_of_one_node_slow_each_other():
    crowded = model(within=FREE, between=FREE, crowd=4, crowding=1.5)
    assert crowded.seconds_on(4, 4) == pytest.approx(1.5 / 4)
    assert crowded.seconds_on(4, 1) == pytest.approx(1 / 4)


def neurons(lanes=1, parts=8, swaps=((10, 100.0),)):
    return workload(lanes, parts=parts, together=lanes, cost=Cost(FLOPS / 1024, FLOPS / 2, 8e5, 8e5, swaps))


def test_neuron_blocks_divide_the_update_and_swap_with_every_other_rank():
    wire = Wire.pooled([link(1e-3, 1e7)])
    swap = 1e-3 + 1024 * 100 / 4 / 1e7
    assert model(neurons(), between=wire).seconds_on(4, 1) == pytest.approx(1.5 / 4 + 10 * 3 * swap)


def test_a_scatter_sends_each_rank_only_its_own_part():
    work = neurons(swaps=())
    scattering = replace(work, cost=replace(work.cost, scatters=((10, 100.0),)))
    assert model(scattering).seconds_on(4, 1) == pytest.approx(1.5 / 4 + 10 * 3 * 1024 * 100 / 16 / 1e7)


def test_a_grid_swaps_within_rows_and_reduces_within_columns():
    swap, hop = 512 * 100 / 2 / 1e7, 4e5 / 1e7
    assert model(neurons(2, 2)).seconds_on(4, 1) == pytest.approx(1 / 4 + 0.5 / 2 + 10 * swap + 2 * hop)


def test_a_pipeline_goes_at_the_pace_of_its_slowest_stage():
    cost = Cost(FLOPS / 1024, 0.0, 0.0, 0.0, stage_shares=(0.75, 0.25))
    pipeline = model(workload(8, parts=2, pipelined=True, cost=cost))
    assert pipeline.seconds_on(2, 2) == pipeline.seconds_on(5, 5) == pytest.approx((1 + 7 * 0.75) / 8)


@pytest.mark.parametrize("bandwidth", [3e6, 1e7, 1e8])
def test_the_closed_form_is_near_the_searched_optimum(bandwidth):
    wire, hop = Wire.pooled([link(0, bandwidth)]), 2e5 / bandwidth
    star = model(workload(1024, exact=True), "star", wire, wire)
    assert optimum.closed_form(star, 1) == pytest.approx(math.sqrt(1 / hop))
    assert optimum.fastest(optimum.curve(star, 1024, 1)) == pytest.approx(math.sqrt(1 / hop), rel=0.15)
    tree = replace(star, strategy="tree")
    assert 0.5 < optimum.fastest(optimum.curve(tree, 1024, 1)) / optimum.closed_form(tree, 1) < 2


def test_the_closed_form_for_neurons_is_near_the_searched_optimum():
    wire = Wire.pooled([link(1e-3, 1e15)])
    blocks = model(neurons(parts=960), within=wire, between=wire)
    assert optimum.closed_form(blocks, 1) == pytest.approx(math.sqrt(1.5 / 1e-2))
    assert optimum.fastest(optimum.curve(blocks, 64, 1)) == 12


def test_the_search_offers_no_count_with_idle_ranks():
    assert list(optimum.curve(model(neurons(2, 3)), 100, 4)) == [1, 2, 3, 4, 6]


def test_a_curve_takes_medians_and_keeps_a_fixed_cost_below_its_samples():
    curve = Curve([(10, 2.0), (10, 2.0), (10, 90.0), (20, 3.0)])
    assert [curve(amount) for amount in (0, 10, 15, 40)] == pytest.approx([1.0, 2.0, 2.5, 6.0])


def test_a_new_strategy_is_priced_by_its_own_schedule(monkeypatch):
    class Chain(StarUpdate):
        @classmethod
        def schedule(cls, tree, grid, row):
            """The results travel as in a star, but each row hands the weights to the next."""
            *gathering, _ = super().schedule(tree, grid, row)
            return *gathering, ShareWeights(row - 1 if row else None, tuple(range(grid.rows)[row + 1 : row + 2]))

    monkeypatch.setitem(STRATEGIES, "chain", Chain)
    # Of the star's three messages down, all cross between the nodes; of the chain's, only the first.
    seconds = [model(route=route, within=FREE).seconds(["a", "b", "b", "b"]) for route in ("star", "chain")]
    assert seconds == pytest.approx([1 / 4 + 6 * HOP, 1 / 4 + 4 * HOP])

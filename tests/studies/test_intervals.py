import numpy as np
import pytest

from parallel_nn.studies.analysis import intervals


@pytest.mark.parametrize("runs", [3, 5, 15])
def test_intervals_cover_the_true_median_and_ratio_about_as_often_as_they_claim(runs):
    chance, covered = np.random.default_rng(runs), []
    for _ in range(600):
        slow, fast = (chance.lognormal(np.log(time), spread, runs).tolist() for time, spread in [(6, 0.05), (2, 0.15)])
        (low, high), (least, most) = intervals.median(slow).interval, intervals.ratio(slow, fast).interval
        covered.append((low <= 6 <= high, least <= 3 <= most))
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.03)


def test_one_run_has_no_interval():
    assert intervals.median([2.0]) == (2.0, None)
    assert intervals.ratio([2.0], [1.0, 1.0]) == (2.0, None)


def test_serial_fractions_invert_amdahls_and_gustafsons_laws():
    assert intervals.serial_fraction(1 / (0.1 + 0.9 / 8), 8) == pytest.approx(0.1)
    assert intervals.scaled_serial_fraction(0.1 + 0.9 * 8, 8) == pytest.approx(0.1)


def test_a_falling_function_keeps_an_interval_in_order():
    assert intervals.Estimate(2.0, (1.0, 4.0)).through(lambda value: 1 / value) == (0.5, (0.25, 1.0))

import time

import numpy as np
import pytest

from parallel_nn.cluster.mapping import apply_by_chunk
from parallel_nn.models.patterns import Patterns

PATTERNS = Patterns(np.arange(100.0)[:, None])


@pytest.mark.parametrize("threads", [1, 2, 5, 40])
def test_chunks_come_back_in_order_whichever_thread_ends_first(threads):
    def echo(patterns, first):
        time.sleep(0.002 * (first % 3))
        return {"x": patterns.flat()[:, 0], "numbers": first + np.arange(len(patterns))}

    found = apply_by_chunk(echo, PATTERNS, 7, 1000, threads)
    assert np.array_equal(found["x"], np.arange(100))
    assert np.array_equal(found["numbers"], np.arange(1000, 1100))


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_an_error_in_any_thread_is_raised_and_stops_the_others(failing):
    begun = []

    def fail(patterns, first):
        begun.append(first)
        if first == failing:
            raise ZeroDivisionError
        time.sleep(0.05)
        return {}

    with pytest.raises(ZeroDivisionError):
        apply_by_chunk(fail, PATTERNS, 1, threads=3)
    time.sleep(0.2)
    assert len(begun) < 12

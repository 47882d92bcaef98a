"""How the steps of a group of sequences are laid out as rows, with no padding.

Sequences are ranked from the longest to the shortest. Step t of the sequence of rank r is row `step_rows[t] + r`, so
the sequences that are still running at a step are always the first few.
"""

from typing import Any

from numba import types

from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.simd.products import NUMBERS

TABLE = array(types.int64, 2, writes=True)


@kernel(NUMBERS, NUMBERS, types.int64, TABLE, TABLE, TABLE)
def pack(picks: Any, starts: Any, steps: int, by_pattern: Any, by_step: Any, by_row: Any) -> None:
    """Fill the tables that `models.elman.feeding.Group` describes.

    Sequence p lies at rows starts[p] to starts[p + 1] of the source or, without `starts`, at `steps` rows from p steps.
    `steps` is the longest's length.
    """
    count, ragged = len(picks), len(starts) > 0
    lengths, order, offsets = by_pattern[0], by_pattern[1], by_pattern[2]
    step_rows, next_rank = by_step[0], by_step[1]
    for step in range(steps + 1):
        next_rank[step] = 0
    offsets[0] = step_rows[0] = 0
    for pattern in range(count):
        lengths[pattern] = starts[picks[pattern] + 1] - starts[picks[pattern]] if ragged else steps
        offsets[pattern + 1] = offsets[pattern] + lengths[pattern]
        next_rank[lengths[pattern] - 1] += 1
    for step in range(steps - 1, -1, -1):  # now the number of sequences longer than `step`
        next_rank[step] += next_rank[step + 1]
    for step in range(steps):
        step_rows[step + 1] = step_rows[step] + next_rank[step]
    for pattern in range(count):
        rank = next_rank[lengths[pattern]]
        next_rank[lengths[pattern]] += 1
        order[rank] = pattern
        first, before = starts[picks[pattern]] if ragged else picks[pattern] * steps, rank
        for step in range(lengths[pattern]):
            row, place = step_rows[step] + rank, offsets[pattern] + step
            by_row[0, row], by_row[1, row] = first + step, pattern
            by_row[2, place], by_row[3, place], by_row[4, place] = row, first + step, before
            before = count + row

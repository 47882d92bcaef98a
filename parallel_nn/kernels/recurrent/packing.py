"""How the steps of a group of sequences are laid out as rows, with no padding.

Sequences take slots from the longest to the shortest. Step t of the sequence in slot s is the packed row
`step_rows[t] + s`, so the sequences that are still running at a step are always the first few.
"""

from numba import types

from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.kernels.simd.products import NUMBERS

TABLE = array(types.int64, 2, writes=True)


@kernel(NUMBERS, NUMBERS, TABLE, TABLE, TABLE)
def pack(firsts: Numbers, lengths: Numbers, by_pattern: Numbers, by_step: Numbers, by_row: Numbers) -> None:
    """Fill the tables that `models.elman.inputs.groups.Group` describes.

    Pattern p has `lengths[p]` steps, which lie in the source from row `firsts[p]` on.
    """
    count, steps = len(firsts), by_step.shape[1] - 1
    order, offsets = by_pattern[0], by_pattern[1]
    step_rows, longer = by_step[0], by_step[1]
    source_rows, owners, listed, listed_source, listed_context = by_row[0], by_row[1], by_row[2], by_row[3], by_row[4]
    for step in range(steps + 1):
        longer[step] = 0
    offsets[0] = step_rows[0] = 0
    for pattern in range(count):
        offsets[pattern + 1] = offsets[pattern] + lengths[pattern]
        longer[lengths[pattern] - 1] += 1
    for step in range(steps - 1, -1, -1):
        longer[step] += longer[step + 1]
    for step in range(steps):
        step_rows[step + 1] = step_rows[step] + longer[step]
    for pattern in range(count):
        slot = longer[lengths[pattern]]  # after all longer sequences, and those of this length that came before
        longer[lengths[pattern]] += 1
        order[slot] = pattern
        first, context = firsts[pattern], slot
        for step in range(lengths[pattern]):
            row, place = step_rows[step] + slot, offsets[pattern] + step
            source_rows[row], owners[row] = first + step, pattern
            listed[place], listed_source[place], listed_context[place] = row, first + step, context
            context = count + row

"""Fixed cuts of work: spans that stay in cache, and tiles for ranks that all hold the same operands."""

from collections.abc import Callable, Iterator

from parallel_nn.kernels.simd.memory import aligned
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array
from parallel_nn.resources import threads

CACHED_VALUES = 2**17
MOST_TOGETHER, TOGETHER_BYTES = 16, 2**27


def spans(count: int, width: int, values: int = CACHED_VALUES, least: int = 64) -> Iterator[slice]:
    """Cuts of `count` rows of that width into runs of about `values`, and of enough rows to keep BLAS busy."""
    rows = max(values // width, least)
    return (slice(start, start + rows) for start in range(0, count, rows))


def tiles(work: range, size: int, batch: Batch, lanes: int) -> list[slice]:
    """Those tiles of `size` items which fall to the batch's lanes, of `lanes` in all.

    The tiles are the same for any number of ranks, so BLAS gives the same bits on each.
    """
    starts = work[::size]
    mine = (start for number, start in enumerate(starts) if number * lanes // len(starts) in batch.lanes)
    return [slice(start, min(start + size, work.stop)) for start in mine]


def together_for(partial_bytes: int) -> int:
    """How many lanes to give `by_lanes` at once: a power of two, whose partial results fit in a modest room."""
    return min(MOST_TOGETHER, 1 << (max(1, TOGETHER_BYTES // partial_bytes).bit_length() - 1))


def by_lanes(
    partial: Callable[[Batch, Array], None], merge: Callable[[Array, Array], object], batch: Batch, out: Array
) -> None:
    """Add a subtree of lanes to the zeros `out`: each lane on a thread, and merged as the lanes' tree merges them."""
    results = [out, *(aligned(out.shape, out.dtype) for _ in batch.lanes[1:])]
    threads.each(lambda k: partial(batch.part(batch.lanes.start + k, 1), results[k]), range(len(batch.lanes)))
    while len(results) > 1:
        threads.each(lambda pair: merge(*pair), zip(results[::2], results[1::2], strict=False))
        results = results[::2]

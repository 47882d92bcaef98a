"""Fixed cuts of work: spans that stay in cache, and tiles for ranks that all hold the same operands."""

from collections.abc import Iterator

from parallel_nn.models.model import Batch

CACHED_VALUES = 2**17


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

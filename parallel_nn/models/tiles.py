"""Fixed tiles of work for ranks that all hold the same operands."""

from parallel_nn.models.model import Batch


def tiles(work: range, size: int, batch: Batch, lanes: int) -> list[slice]:
    """Those tiles of `size` items which fall to the batch's lanes, of `lanes` in all.

    The tiles are the same for any number of ranks, so BLAS gives the same bits on each.
    """
    starts = work[::size]
    mine = (start for number, start in enumerate(starts) if number * lanes // len(starts) in batch.lanes)
    return [slice(start, min(start + size, work.stop)) for start in mine]

"""How much memory a model may plan on."""

from parallel_nn.resources.memory import GB, total_bytes


def memory_limit(gigabytes: float | None) -> float:
    """The bytes that a rank may give to weights: what the user allows, or else 4 GB or half of what it can have."""
    return min(4 * GB, total_bytes() / 2) if gigabytes is None else gigabytes * GB

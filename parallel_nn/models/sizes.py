"""How much memory a model may plan on."""

GB = 1e9


def memory_limit(gigabytes: float | None) -> float:
    """The bytes that a rank may give to weights: what the user allows, or else 4 GB or half the machine's memory."""
    if gigabytes is not None:
        return gigabytes * GB
    import psutil

    return min(4 * GB, psutil.virtual_memory().total / 2)

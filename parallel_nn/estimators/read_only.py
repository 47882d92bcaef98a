"""What an estimator shows of its weights. An edit would reach neither its answers nor its file, so none is taken."""

from collections.abc import Iterator, Mapping

from parallel_nn.models.patterns import Array


def read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


class ReadOnlyArrays(Mapping[str, Array]):
    """Each array is taken from the other mapping only when it is asked for, as that may read it from a file."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> Array:
        return read_only(self._arrays[name])

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)

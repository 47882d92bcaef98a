"""The run file: a trained model or, until training ends, its checkpoint. docs/run-file.md gives the format."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn import __version__
from parallel_nn.data.encoding import Encoding
from parallel_nn.errors import InputError
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.storage.arrays import FileStore, StoredArrays, sha256
from parallel_nn.storage.files import publishing

FORMAT_VERSION = 1
EAGER_BYTES = 1 << 26
"""Larger weights stay in the open file until they are used."""


@dataclass
class TrainingLog:
    """How far a run has come, over all the jobs that worked on it."""

    token: str = ""
    """Tells this run's checkpoints from another's at the same path."""
    data_sha256: str = ""
    step: int = 0
    finished: bool = False
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's figures."""
    timings: list[Any] = field(default_factory=list)
    """Each rank's in the latest job: host, setup, compute, communication and waiting in seconds, and bytes_sent."""


def _versions() -> dict[str, str]:
    return {"parallel_nn": __version__, "python": platform.python_version(), "numpy": np.__version__}


@dataclass
class Run:
    model: str
    settings: Any
    problem: Problem
    encoding: Encoding
    log: TrainingLog = field(default_factory=TrainingLog)
    figures: dict[str, Any] = field(default_factory=dict)
    """The result of `train`, as --json prints it."""
    assessment: dict[str, Any] | None = None
    """The result of `assess` on the test patterns, if there were any."""
    versions: dict[str, str] = field(default_factory=_versions)
    weights: Mapping[str, Array] = field(default_factory=dict)
    progress: Mapping[str, Array] = field(default_factory=dict)
    """What is needed only to go on training, such as the optimiser's moments."""
    mistakes: Mapping[str, Array] = field(default_factory=dict)
    """A few misclassified test images: "x" (uint8), and their class numbers "truth" and "prediction"."""

    def state(self) -> dict[str, Array]:
        """A copy of the model's state, from which training can go on."""
        groups = {"weights": self.weights, "progress": self.progress}
        return {f"{group}/{name}": np.array(arrays[name]) for group, arrays in groups.items() for name in arrays}


def open_hdf5(path: Path, mode: str) -> Any:
    """With checksummed metadata, and without locks, which fail on NFS and Lustre."""
    import h5py

    # With no chunk cache, a full disk fails the write itself, and not a later close that cannot raise.
    return h5py.File(path, mode, locking=False, libver=("v110", "v110"), rdcc_nbytes=0)


def put_json(file: Any, name: str, value: Any) -> None:
    FileStore(file).put(name, np.array([json.dumps(value).encode()]))


def get_json(file: Any, name: str) -> Any:
    _require_plain(file[name], file)
    return json.loads(file[name][0])


@contextmanager
def writing_run(path: Path, run: Run) -> Iterator[FileStore]:
    """A store for the model's state. The rest of the run is written, as it is then, when the block ends."""
    with publishing(path) as temporary:
        file = open_hdf5(temporary, "w")
        try:
            store = FileStore(file)
            yield store
            digest = run.figures.get("weights_sha256") or sha256(store.group("weights"))
            file.attrs["format_version"] = FORMAT_VERSION
            file.attrs["finished"] = run.log.finished
            file.attrs.update(model=np.bytes_(run.model), weights_sha256=np.bytes_(digest))
            for name in ("settings", "problem"):
                put_json(file, name, asdict(getattr(run, name)))
            put_json(file, "course", asdict(run.log))
            put_json(file, "preprocessing", run.encoding.to_json())
            for name in ("figures", "assessment", "versions"):
                put_json(file, name, getattr(run, name))
            for name, values in run.mistakes.items():
                store.put(f"mistakes/{name}", values)
            try:
                file.close()
            except RuntimeError as error:
                raise OSError(str(error)) from error
        finally:
            with suppress(OSError, RuntimeError):
                file.close()


def write_run(path: Path, run: Run) -> None:
    with writing_run(Path(path), run) as store:
        for name, values in run.state().items():
            store.put(name, values)


def read_run(path: Path) -> Run:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a run file, as `parallel-nn train --out` writes one.")
    try:
        return _read(path, open_hdf5(path, "r"))
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{path} is damaged, or is not a run file ({cause}).") from None


def _read(path: Path, file: Any) -> Run:
    if "format_version" not in file.attrs or "weights" not in file:
        raise InputError(f"{path} is not a run file. Give the file that `parallel-nn train --out` wrote.")
    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, and this parallel_nn reads {FORMAT_VERSION}. Upgrade it.")
    model, problem = file.attrs["model"].decode(), get_json(file, "problem")
    run = Run(
        model,
        settings_class(model).pick(get_json(file, "settings")),
        Problem(**{**problem, "shape": tuple(problem["shape"])}),
        Encoding.from_json(get_json(file, "preprocessing")),
        TrainingLog(**get_json(file, "course")),
        *(get_json(file, name) for name in ("figures", "assessment", "versions")),
        *(_arrays(file, name) for name in ("weights", "progress", "mistakes")),
    )
    if isinstance(run.weights, dict) and sha256(run.weights) != file.attrs["weights_sha256"].decode():
        raise ValueError("its weights do not match their checksum")
    return run


def _arrays(file: Any, name: str) -> Mapping[str, Array]:
    if name not in file:
        return {}
    arrays = StoredArrays(file[name])
    for dataset in arrays.datasets.values():
        _require_plain(dataset, file)
    return arrays if sum(dataset.nbytes for dataset in arrays.datasets.values()) > EAGER_BYTES else dict(arrays)


def _require_plain(dataset: Any, file: Any) -> None:
    """Nothing in a run file is compressed or kept elsewhere, so no array can be larger than the file."""
    if dataset.nbytes > file.id.get_filesize() or dataset.external or dataset.is_virtual:
        raise ValueError(f"{dataset.name} is not held within it")


@dataclass(frozen=True)
class RankTiming:
    """Where one rank's time went, in seconds."""

    host: str
    setup: float
    compute: float
    communication: float
    waiting: float
    bytes_sent: int

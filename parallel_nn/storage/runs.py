"""The run file: a trained model or, until training ends, its checkpoint. docs/run-file.md gives the format."""

import errno
import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Never, TypeVar

import numpy as np

from parallel_nn import __version__
from parallel_nn.data.encoding import Encoding
from parallel_nn.errors import InputError
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.model import ModelSettings
from parallel_nn.storage import scores
from parallel_nn.storage.arrays import FileStore, StoredArrays, sha256
from parallel_nn.storage.claims import Claim
from parallel_nn.storage.files import publishing
from parallel_nn.storage.run_checks import require_consistent
from parallel_nn.storage.scores import Assessment, Mistakes

FORMAT_VERSION = 2
EAGER_BYTES = 1 << 26
"""Larger weights stay in the open file until they are used."""
_SIGNS_OF_DAMAGE = (
    OSError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    ArithmeticError,
    AttributeError,
    ImportError,
)

S = TypeVar("S", bound=ModelSettings[Any])


@dataclass(frozen=True)
class RankTiming:
    """Where one rank's time went, in seconds."""

    host: str
    setup: float
    compute: float
    communication: float
    waiting: float
    bytes_sent: int


@dataclass(frozen=True)
class Sources:
    """Where a run's data was and how it was split, as the user typed it. None for data that came from Python."""

    data: str | None = None
    test: str | None = None
    holdout: str | None = None
    train_per_class: str | None = None
    split: str | None = None
    added_sha256: str | None = None
    """After --add-to, a digest of the patterns that were added, so that --resume does not add them twice."""
    validate_on: str | None = None
    start_from: str | None = None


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
    timings: list[RankTiming] = field(default_factory=list)
    """Each rank's, in the latest job."""
    notes: list[str] = field(default_factory=list)
    """What the trained model had to say of itself."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "TrainingLog":
        return cls(**{**stored, "timings": [RankTiming(**timing) for timing in stored["timings"]]})


def _versions() -> dict[str, str]:
    return {"parallel_nn": __version__, "python": platform.python_version(), "numpy": np.__version__}


@dataclass
class Run:
    model: str
    settings: ModelSettings[Never]
    problem: Problem
    encoding: Encoding
    log: TrainingLog = field(default_factory=TrainingLog)
    figures: dict[str, Any] = field(default_factory=dict)
    """The result of `train`, as --json prints it."""
    assessment: Assessment | None = None
    """The result of `assess` on the test patterns, if there were any."""
    versions: dict[str, str] = field(default_factory=_versions)
    weights: Mapping[str, Array] = field(default_factory=dict)
    progress: Mapping[str, Array] = field(default_factory=dict)
    """What is needed only to go on training, such as the optimiser's moments."""
    mistakes: Mistakes | None = None
    sources: Sources = field(default_factory=Sources)

    @property
    def weights_sha256(self) -> str:
        """It joins the figures when it is first asked for, since hashing can take as long as a small fit."""
        if "weights_sha256" not in self.figures:
            self.figures["weights_sha256"] = sha256(self.weights)
        return self.figures["weights_sha256"]

    def settings_as(self, kind: type[S]) -> S:
        """The settings, for code that knows which model it has."""
        assert isinstance(self.settings, kind)
        return self.settings

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """The model's state, an array at a time."""
        for group, arrays in (("weights", self.weights), ("progress", self.progress)):
            yield from ((f"{group}/{name}", arrays[name]) for name in arrays)

    def state(self) -> dict[str, Array]:
        """A copy of the model's state, from which training can go on."""
        return {name: np.array(values) for name, values in self.arrays()}


def open_hdf5(path: Path, mode: str) -> Any:
    """With checksummed metadata, and without locks, which fail on NFS and Lustre."""
    import h5py

    # With no chunk cache, a full disk fails the write itself, and not a later close that cannot raise.
    options = {"locking": False, "libver": ("v110", "v110"), "rdcc_nbytes": 0}
    if mode != "r":
        return h5py.File(path, mode, **options)
    try:
        # Within a process HDF5 refuses to open a file both with locks and without, unless the drivers differ.
        return h5py.File(path, mode, "stdio", **options)
    except OSError as refusal:
        try:  # a file that the user's own h5py is writing to can only be joined, on its terms
            return h5py.File(path, mode)
        except OSError as error:
            raise (error if error.errno in (None, errno.EACCES) else refusal) from None  # not "cannot lock"


def put_json(file: Any, name: str, value: Any) -> None:
    FileStore(file).put(name, np.array([json.dumps(value).encode()]))


def get_json(file: Any, name: str) -> Any:
    _require_plain(file[name], file)
    return json.loads(file[name][0])


@contextmanager
def writing_run(path: Path, run: Run, claim: Claim | None = None) -> Iterator[FileStore]:
    """A store for the model's state. The rest of the run is written, as it is then, when the block ends."""
    with publishing(path, claim) as temporary:
        file = open_hdf5(temporary, "w")
        try:
            store = FileStore(file)
            yield store
            _describe(file, run)
            try:
                file.close()
            except RuntimeError as error:
                raise OSError(str(error)) from error
        finally:
            with suppress(OSError, RuntimeError):
                file.close()


def _describe(file: Any, run: Run) -> None:
    store = FileStore(file)
    digest = run.weights_sha256 if run.figures else sha256(store.group("weights"))  # a checkpoint has no figures yet
    records = {
        "settings": asdict(run.settings),
        "problem": asdict(run.problem),
        "course": asdict(run.log),
        "preprocessing": run.encoding.to_json(),
        "sources": asdict(run.sources),
        "figures": run.figures,
        "assessment": scores.to_json(run.assessment),
        "versions": run.versions,
    }
    for name, record in records.items():
        put_json(file, name, record)
    if run.mistakes and run.mistakes.ids is not None:
        store.put("mistakes/ids", run.mistakes.ids)
        store.put("mistakes/truth", run.mistakes.truth)
        store.put("mistakes/prediction", run.mistakes.prediction)
    file.attrs.update(
        format_version=FORMAT_VERSION,
        finished=run.log.finished,
        model=np.bytes_(run.model),
        weights_sha256=np.bytes_(digest),
        settings_sha256=np.bytes_(_settings_digest(file)),
    )


def _settings_digest(file: Any) -> str:
    """Some settings, such as the activation, change what the weights mean but not their shapes."""
    return hashlib.sha256(file["settings"][0] + file["problem"][0]).hexdigest()


def write_run(path: Path, run: Run) -> None:
    with writing_run(Path(path), run) as store:
        for name, values in run.arrays():
            store.put(name, np.asarray(values))


def read_run(path: Path) -> Run:
    """The run in a file of this format or an earlier one, checked against its own settings."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a run file, as `parallel-nn train --out` writes one.")
    with _naming_damage(path):
        file = open_hdf5(path, "r")
        version = int(file.attrs.get("format_version", 0)) if "weights" in file else 0
    if version < 1:
        raise InputError(f"{path} is not a run file. Give the file that `parallel-nn train --out` wrote.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, and this parallel_nn reads {FORMAT_VERSION}. Upgrade it.")
    with _naming_damage(path):
        run = _read(file, version)
        if isinstance(run.weights, dict) and sha256(run.weights) != file.attrs["weights_sha256"].decode():
            raise ValueError("its weights do not match their checksum")
        require_consistent(run)
        if version > 1 and _settings_digest(file) != file.attrs["settings_sha256"].decode():
            raise ValueError("its settings do not match their checksum")
    return run


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Ask its owner for access.") from error
    except _SIGNS_OF_DAMAGE as error:
        said = error.message if isinstance(error, InputError) else str(error)
        cause = said.partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
        raise InputError(f"{path} is damaged, or is not a run file ({cause}).") from None


def _read(file: Any, version: int) -> Run:
    model, problem = file.attrs["model"].decode(), get_json(file, "problem")
    kind, mistakes = settings_class(model), dict(_arrays(file, "mistakes"))
    pictures = mistakes.pop("x", None)
    return Run(
        model=model,
        settings=kind.pick((kind.FORMAT_1 if version == 1 else {}) | get_json(file, "settings")),
        problem=Problem(**{**problem, "shape": tuple(problem["shape"])}),
        encoding=Encoding.from_json(get_json(file, "preprocessing")),
        log=TrainingLog.from_json(get_json(file, "course")),
        figures=get_json(file, "figures"),
        assessment=scores.from_json(get_json(file, "assessment")),
        versions=get_json(file, "versions"),
        weights=_arrays(file, "weights"),
        progress=_arrays(file, "progress"),
        mistakes=Mistakes(**mistakes, pictures=pictures) if mistakes else None,
        sources=Sources(**get_json(file, "sources")) if version > 1 else Sources(),
    )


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

"""Which reader takes a DATA argument. Each is imported only when it is needed."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from parallel_nn.data.arrays.reading import from_stack
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, reading
from parallel_nn.errors import InputError, setting
from parallel_nn.settings.options import Settings

IMAGE_SUFFIXES = frozenset(
    ".png .jpg .jpeg .jpe .jfif .tif .tiff .bmp .dib .gif .webp .avif .pgm .ppm .pbm .pnm .jp2 .tga .pcx".split()  # noqa: SIM905
)
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
TABLE_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv", ".parquet", ".arff"}

_READERS = {
    **dict.fromkeys(IMAGE_SUFFIXES, "images.folders.read_image_file"),
    **dict.fromkeys(TABLE_SUFFIXES, "tables.sources.read_table"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), "arrays.hdf5.read_hdf5"),
    ".npy": "arrays.numpy_files.read_npy",
    ".npz": "arrays.numpy_files.read_npz",
    ".mat": "arrays.matlab.read_mat",
    ".ts": "sequences.ts.read_ts",
}
_NAMED_ARRAYS = (".npz", ".mat", ".h5", ".hdf5", ".hdf", ".he5")
_WAYS_OUT = {
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".pth", ".joblib"), "Pickles can run code, and are never loaded"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz"), "Unpack it first"),
}


def read(source: str | Path, request: Request) -> Dataset:
    """The data that `source` names: "digits", a folder or a file."""
    path = Path(source).expanduser()
    if str(source) == "digits" and not path.exists():
        data = _digits(request)
    else:
        with reading(path, "a file or a folder"):
            reader = _reader(path, str(source))
        data = reader(path, request)
        data = replace(data, files=(path, *data.files))
    if data.targets is None and request.targets == "required" and request.purpose != "forecast":
        raise InputError(
            f"{data.name} has no targets. Give images in a folder for each class, or with labels in their names that "
            f"{setting('label_from')} finds; an array y beside x; or a table with a column for {setting('target')}."
        )
    check_options(data, request)
    if request.like is None:
        unused = ["label_from"] * (not path.is_dir() and suffix(path.name) not in IMAGE_SUFFIXES)
        named_arrays = suffix(path.name) in _NAMED_ARRAYS and request.purpose != "forecast"
        _refuse(request.settings, unused + ["target"] * (data.schema is None and not named_arrays), data)
    return data


def suffix(name: str) -> str:
    """The suffix that tells a file's format: in lower case, and under any ".gz"."""
    _, dot, ending = name.lower().removesuffix(".gz").rpartition(".")
    return dot and dot + ending


def check_options(data: Dataset, request: Request) -> None:
    """Refuse a setting that would have no effect on this kind of data."""
    unused = [] if data.schema else ["decimal"] + ["missing"] * (data.kind != "series")
    if request.like:
        return _refuse(request.later, unused + ["levels"] * (data.kind == "series"), data)
    unused += [] if data.kind == "images" else ["size", "crop", "binarize", "colour", "ink"]
    unused += ["sequence", "time", "ignore", "keep", "known"] if data.schema is None else []
    unused += [] if data.kind == "series" else ["known", "horizon"]
    _refuse(request.settings, unused + ["group"] * (data.groups is None), data)
    if request.settings.ink and not (data.settings.crop or data.settings.binarize):
        raise InputError(
            f"{setting('ink')} is for {setting('binarize')} and {setting('crop')}. Give one of them with it."
        )


def _refuse(settings: Settings, unused: list[str], data: Dataset) -> None:
    for name in unused:
        if getattr(settings, name, None) not in (None, False, (), ("none",)):
            raise InputError(
                f"{setting(name)} does not apply to {data.name}, which is read as {data.kind}. Leave it out."
            )


def _reader(path: Path, source: str) -> Callable[[Path, Request], Dataset]:
    if not source or not path.exists():
        raise InputError(f"{source or 'An empty path'} does not exist. DATA is a file, a folder or the word digits.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save its contents as a file.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Give a file with data in it.")
    name = "images.folders.read_folder" if path.is_dir() else _READERS.get(suffix(path.name))
    if name is None and (
        suffix(path.name) in _WAYS_OUT or not import_module("parallel_nn.data.arrays.idx").is_idx(path)
    ):
        formats = "Give a folder of images, or .npz, .npy, .h5, .mat, IDX, .ts, .csv, .tsv, .xlsx, .parquet or .arff"
        raise InputError(f"{path} is not of a format that can be read. {_WAYS_OUT.get(suffix(path.name), formats)}.")
    module, function = (name or "arrays.idx.read_idx").rsplit(".", 1)
    return getattr(import_module(f"parallel_nn.data.{module}"), function)


def _digits(request: Request) -> Dataset:
    """The 1,797 8x8 digits of E. Alpaydin and C. Kaynak, from scikit-learn's file: importing it takes a second."""
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    table = np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", np.uint8, delimiter=",")
    return from_stack("digits", Stack.of("digits", table[:, :-1].reshape(-1, 8, 8)), table[:, -1], request)

"""Reading data: photographs beside a plain Pillow loop, tables beside pandas, and IDX beside gzip and NumPy."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from experiments.benchmark.harness import Row, interleave, timed
from parallel_nn.data.loading import load_training
from parallel_nn.settings.data import DataSettings

FASHION = Path("/usr/share/datasets/fashion-mnist")

PILLOW_LOOP = """
import pathlib, sys, h5py, numpy, PIL.Image
files, size = sorted(pathlib.Path(sys.argv[1]).glob("*/*.jpg")), tuple(map(int, sys.argv[3].split("x")))
x = [numpy.asarray(PIL.Image.open(file).convert("L").resize(size, PIL.Image.Resampling.BILINEAR)) for file in files]
with h5py.File(sys.argv[2], "w") as out:
    out["x"] = numpy.stack(x)
"""


def photographs(data: Path | None, scratch: Path) -> list[Path]:
    """The Caltech photographs; without them, made-up JPEG files of their size."""
    if data and (found := sorted(data.glob("caltech101-vehicles/*/*.jpg"))):
        return [Path(shutil.copy(path, scratch / f"{number}.jpg")) for number, path in enumerate(found)]
    for number in range(100):
        noise = np.random.default_rng(number).integers(0, 256, (40, 60, 3), np.uint8)
        Image.fromarray(noise).resize((300, 200), Image.Resampling.BICUBIC).save(scratch / f"{number}.jpg")
    return sorted(scratch.glob("*.jpg"))


def preparing(files: list[Path], count: int, size: str, scratch: Path, target: float | None) -> Row:
    """Whole commands, start-up included."""
    folder, out = Path(tempfile.mkdtemp(dir=scratch)), scratch / "out.h5"
    for number in range(count):
        (folder / str(number % 5)).mkdir(exist_ok=True)
        os.link(files[number * 7 % len(files)], folder / str(number % 5) / f"{number}.jpg")
    commands = {
        "ours": ["-m", "parallel_nn", "prepare", folder, "--out", out, "--size", size, "--overwrite"],
        "Pillow loop": ["-c", PILLOW_LOOP, folder, scratch / "plain.h5", size],
    }
    calls = {
        name: timed(lambda words=words: subprocess.run([sys.executable, *words], check=True, capture_output=True))
        for name, words in commands.items()
    }
    seconds = interleave(calls, repeats=3)
    return Row(f"prepare {count:,} photographs at {size}", seconds.pop("ours"), seconds, target)


def fashion() -> Row:
    images, labels = FASHION / "train-images-idx3-ubyte.gz", FASHION / "train-labels-idx1-ubyte.gz"

    def plain() -> None:
        for path, header in ((images, 16), (labels, 8)):
            with gzip.open(path) as file:
                np.frombuffer(file.read(), np.uint8, offset=header)

    ours = timed(lambda: load_training(str(images), DataSettings(), "classify", 0))
    seconds = interleave({"ours": ours, "gzip and NumPy": timed(plain)})
    return Row("read Fashion-MNIST from gzipped IDX", seconds.pop("ours"), seconds)


def table(count: int, scratch: Path, target: float | None = None) -> Row:
    """Ours also infers the schema, and checks and encodes each column."""
    rng, path = np.random.default_rng(0), scratch / "table.csv"
    frame = pd.DataFrame(rng.normal(size=(count, 20)).round(4)).add_prefix("v")
    frame.assign(kind=rng.choice(["oak", "ash", "elm"], count), label=rng.integers(0, 5, count)).to_csv(
        path, index=False
    )
    ours = timed(lambda: load_training(str(path), DataSettings(), "classify", 0))
    seconds = interleave({"ours": ours, "pandas": timed(lambda: pd.get_dummies(pd.read_csv(path)).to_numpy(float))})
    return Row(f"read a table of {count:,} rows and 22 columns", seconds.pop("ours"), seconds, target)


def other_tables(scratch: Path) -> Iterator[Row]:
    """Shapes in which our work on each column, or on each different text, counts for more."""
    rng, path, count = np.random.default_rng(0), scratch / "other.csv", 200_000
    shapes = {
        "1,000 rows and 3,000 columns": (1000, 3000, {}),
        f"{count:,} rows with ids": (count, 20, {"id": [f"T{number}" for number in range(count)]}),
        f"{count:,} rows with dates": (count, 20, {"date": pd.date_range("2020", periods=count, freq="min")}),
    }
    for name, (length, width, texts) in shapes.items():
        frame = pd.DataFrame(rng.normal(size=(length, width)).round(4)).add_prefix("v")
        frame.assign(**texts, label=rng.integers(0, 5, length)).to_csv(path, index=False)
        ours = timed(lambda: load_training(str(path), DataSettings(), "classify", 0))
        theirs = timed(lambda: pd.read_csv(path).select_dtypes("number").to_numpy(float))
        seconds = interleave({"ours": ours, "pandas": theirs})
        yield Row(f"read a table of {name}", seconds.pop("ours"), seconds)


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        files = photographs(data, Path(name))
        for count, size, target in ((115, "400x200", None), (10_000, "128x84", 2), (10_000, "400x200", 2)):
            yield preparing(files, count, size, Path(name), target)
        yield from (table(1000, Path(name)), table(500_000, Path(name), 0.7))
        yield from other_tables(Path(name))
    if FASHION.is_dir():
        yield fashion()

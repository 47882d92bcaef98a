"""Real images, tables and recordings, read as they are and saved again in other ways.

python -m experiments.real_files.run DATA        (needs `pip install pypng`)
"""

import argparse
import csv
import gzip
import io
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import png

from parallel_nn.cluster.running import Placement
from parallel_nn.data.loading import load_training
from parallel_nn.errors import InputError
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings

TARGETS = {
    "tables/iris.csv": 5,
    "tables/wine.csv": 14,
    "tables/breast_cancer.csv": 31,
    "tables/digits.csv.gz": 65,
    "tables/penguins.csv": 1,
    "tables/winequality-red.csv": 12,
    "tables/winequality-white.csv": 12,
    "tables/penguins-raw.csv": 3,
}
Rows = list[list[str]]


def pixels(path: Path, size: str | None = None) -> np.ndarray:
    return load_training(str(path), DataSettings(size=size), "store", 0).train.x[0].astype(float)


def digest(path: Path, task: str = "classify", **reading: Any) -> str:
    """The `weights_sha256` of a small Elman network after one epoch."""
    settings = ElmanSettings.pick({"task": task, "hidden": 8, "epochs": 1})
    data = load_training(str(path), DataSettings(**reading), settings.purpose, 0)
    return train("elman", settings, data, placement=Placement(1)).weights_sha256


def luma_by_pypng(path: Path) -> np.ndarray:
    reader = png.Reader(bytes=path.read_bytes())
    reader.preamble()
    reader.sbit = None  # keep all the bits that are stored
    width, height, rows, info = reader.asRGBA()
    rgba = np.array([list(row) for row in rows]).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
    return 255 * (rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]) @ [0.299, 0.587, 0.114]


def images(folder: Path) -> Iterator[str]:
    errors = [abs(pixels(path) - luma_by_pypng(path)).max() for path in (folder / "pngsuite").glob("*.png")]
    yield f"PngSuite: {len(errors)} files, at most {max(errors):.2f} grey levels from PyPNG's exact luma"
    turned = [pixels(path, "180x120") for path in sorted((folder / "exif-orientation").glob("*.jpg"))]
    worst = max(abs(image - turned[0]).mean() for image in turned)
    yield f"EXIF: {len(turned)} files, on average at most {worst:.2f} grey levels from the upright one"
    hopper = pixels(folder / "pillow/hopper.ppm").mean()
    for path in sorted((folder / "pillow").glob("*.*")):
        image = pixels(path)
        beside = f" (the PPM's: {hopper:.1f})" if path.name.startswith("hopper") else ""
        yield f"{path.name}: {image.min():.0f} to {image.max():.0f}, mean {image.mean():.1f}{beside}"


def as_text(rows: Rows, **dialect: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode()


def saved_again(rows: Rows, headed: bool) -> dict[str, bytes]:
    commas = [[re.sub(r"^(-?\d*)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    ways = {
        "semicolons.csv": as_text(rows, delimiter=";"),
        "tabs.tsv": as_text(rows, delimiter="\t"),
        "bars.txt": as_text(rows, delimiter="|"),
        "decimal-commas.csv": as_text(commas, delimiter=";"),
        "quoted-decimal-commas.csv": as_text(commas),
        "byte-order-mark.csv": b"\xef\xbb\xbf" + as_text(rows),
        "crlf.csv": as_text(rows, lineterminator="\r\n"),
        "title.csv": b"Measurements, second export\n\n" + as_text(rows),
        "empty-rows.csv": as_text([*rows[:5], [], [""] * len(rows[0]), *rows[5:], []]),
        "quoted.csv": as_text(rows, quoting=csv.QUOTE_ALL),
        "gzip.csv.gz": gzip.compress(as_text(rows)),
    }
    return ways | ({"no-header.csv": as_text(rows[1:])} if headed else {})


def tables(folder: Path, scratch: Path) -> Iterator[str]:
    cases = [(folder / name, "classify", {"target": column}) for name, column in TARGETS.items()]
    for path, task, reading in cases + [(path, "forecast", {}) for path in sorted(folder.glob("forecasting/*.csv"))]:
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        rows = list(csv.reader(io.StringIO(text), delimiter=";" if ";" in text[:50] else ","))
        ways, expected, other = saved_again(rows, path.suffix != ".gz"), digest(path, task), []
        for name, data in ways.items():
            (scratch / name).write_bytes(data)
            other += [name] * (digest(scratch / name, task, **reading) != expected)
        yield f"{path.name}: the same weights in {len(ways) - len(other)} of {len(ways)} ways {' '.join(other)}".strip()
    for path in sorted(folder.glob("ucr/*/*.tsv")):
        same = digest(path) == digest(path.with_suffix(".ts"))
        yield f"{path.name}: {'the same weights as' if same else 'other weights than'} its .ts file"


def vowels(path: Path, scratch: Path) -> Iterator[str]:
    channels = [f"c{number}" for number in range(12)]
    long = [["utterance", "t", *channels, "speaker"]]
    for number, line in enumerate(path.read_text().partition("@data")[2].split()):
        *values, speaker = line.split(":")
        steps = [list(step) for step in zip(*(channel.split(",") for channel in values), strict=True)]
        long += [[str(number), str(time), *step, speaker] for time, step in enumerate(steps)]
        (scratch / "vowels" / speaker).mkdir(parents=True, exist_ok=True)
        (scratch / "vowels" / speaker / f"{number}.csv").write_bytes(as_text([channels, *steps]))
    (scratch / "long.csv").write_bytes(as_text(long))
    digests = {digest(path), digest(scratch / "vowels"), digest(scratch / "long.csv", sequence="utterance", time="t")}
    yield f"Japanese Vowels as .ts, folders and a long table: {len(digests)} set(s) of weights"
    try:
        yield f"The long table without --sequence: trained, {digest(scratch / 'long.csv')}"
    except InputError as error:
        yield f"The long table without --sequence: {str(error).replace(f'{scratch}/', '')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        recordings = folder / "japanese-vowels/JapaneseVowels_TRAIN.ts"
        for part in (
            images(folder / "image-formats"),
            tables(folder, Path(scratch)),
            vowels(recordings, Path(scratch)),
        ):
            for line in part:
                print(line, flush=True)


if __name__ == "__main__":
    main()

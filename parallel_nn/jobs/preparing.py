"""Reading data once, with the steps that each pattern takes alone, into a file that trains at any size."""

import math
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from parallel_nn.data.arrays.stacks import typed
from parallel_nn.data.dataset import Request
from parallel_nn.data.images.pictures import resized
from parallel_nn.data.labels import numbered
from parallel_nn.data.sources import read
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array
from parallel_nn.settings.data import DataSettings, PreparingSettings
from parallel_nn.storage.files import owning, publishing, require_distinct
from parallel_nn.storage.prepared import write_prepared

_SHOWN, _TILE, _GAP = 100, 128, 4


@dataclass(frozen=True)
class Prepared:
    """What was written."""

    kind: str
    patterns: int
    shape: tuple[int, ...]
    """One pattern's; for sequences of different lengths, the longest's."""
    classes: int
    bytes: int
    notes: tuple[str, ...]


def prepare(
    source: str, settings: PreparingSettings, out: Path, overwrite: bool = False, preview: Path | None = None
) -> Prepared:
    """Write `source` to `out`, and a picture of some of the resulting images to `preview`."""
    with ExitStack() as outputs:
        for option, path, suffixes in (("out", out, (".h5", ".hdf5")), ("preview", preview, (".png",))):
            if path and path.suffix.lower() not in suffixes:
                raise InputError(f"{setting(option)} {path}: the name must end in {suffixes[0]}.")
            if path:
                outputs.enter_context(owning(path, overwrite=overwrite, inputs=[source]))
        return _prepare(source, settings, out, preview)


def _prepare(source: str, settings: PreparingSettings, out: Path, preview: Path | None) -> Prepared:
    request = Request(DataSettings.pick(asdict(settings)), settings.task, "optional")
    data = read(source, request)
    for path in filter(None, (out, preview)):
        require_distinct(path, *data.files)
    if data.columns and data.kind == "table" and not data.categories and not np.isnan(data.values.view().min()):
        data = replace(data, values=typed(data.values))  # pixels in a table take a byte each
    if preview and data.kind != "images":
        raise InputError(f"--preview shows images, and {data.name} is read as {data.kind}. Leave it out.")
    classes = (
        len(numbered(data.targets, data.name)[1]) if data.targets is not None and settings.task != "regress" else 0
    )
    write_prepared(out, data, settings.task)
    if preview:
        written = read(out, Request(DataSettings(), settings.task, "ignored"))
        _write_preview(preview, written.values.array(), settings.binarize)
    shape = data.values.shape[1:]
    if data.starts is not None:
        shape = (int(np.diff(data.starts).max()), *shape)
    summary = [data.schema.summary()] if data.schema else []
    return Prepared(data.kind, len(data), shape, classes, out.stat().st_size, (*summary, *data.notes))


def _write_preview(path: Path, images: Array, ink_on_white: bool) -> None:
    """A sheet of images from all over the data, enlarged without smoothing so that each pixel can be seen."""
    from PIL import Image

    picks = np.unique(np.linspace(0, len(images) - 1, _SHOWN, dtype=int))
    scale = min(1, _TILE / max(images.shape[1:3]))
    sides = tuple(max(1, round(side * scale)) for side in images.shape[1:3])
    tiles = np.stack([resized(images[pick], sides) for pick in picks]).astype(np.float32)
    tiles = 255 - tiles if ink_on_white else (tiles - tiles.min()) * (255 / (np.ptp(tiles) or 1))
    zoom = _TILE // max(sides)
    shown = np.rint(tiles).astype(np.uint8).repeat(zoom, axis=1).repeat(zoom, axis=2)
    across = math.ceil(math.sqrt(len(tiles)))
    height, width = shown.shape[1] + _GAP, shown.shape[2] + _GAP
    sheet = Image.new("RGB", (across * width + _GAP, math.ceil(len(tiles) / across) * height + _GAP), "steelblue")
    for number, tile in enumerate(shown):
        sheet.paste(Image.fromarray(tile), (_GAP + number % across * width, _GAP + number // across * height))
    with publishing(path) as temporary:
        sheet.save(temporary, "PNG")

"""A recall as a folder: a picture of each result, a table, plots and an animation."""

import re
import shutil
import tempfile
from pathlib import Path, PurePath

import numpy as np

from parallel_nn.errors import JobError
from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.reports import recall_pictures, recall_plots
from parallel_nn.reports.recall_table import Recalled
from parallel_nn.storage import claims, files
from parallel_nn.storage.tables import write_csv

ON_SHEET = 12
FOLLOWED = 6
"""The first probes, whose course is plotted."""
FRAMES_A_SWEEP = 8
TABLE, PICTURES = "outcomes.csv", "recalled"
FIGURES = ("sheet.png", "recall.gif", "energy.png", "order-parameters.png", "basins.png", "oscillation.png")
_PICTURE_NAME = re.compile(r"\d+(-\w*)?\.png")


def earlier_files(folder: Path) -> list[Path]:
    """What an earlier recall wrote in the folder. Files of other names are the user's own."""
    pictures = [path for path in (folder / PICTURES).glob("*.png") if _PICTURE_NAME.fullmatch(path.name)]
    return pictures + [folder / name for name in (TABLE, *FIGURES) if (folder / name).exists()]


def write_folder(folder: Path, recalled: Recalled) -> None:
    """An earlier recall's files stay until all the new ones are drawn, and none of them stays after that."""
    columns, claim = recalled.columns(), claims.held((folder / TABLE).resolve())
    try:
        (folder / PICTURES).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=claim.workspace if claim else folder) as name:
            draft = Path(name)
            (draft / PICTURES).mkdir()
            _write_pictures(draft, recalled)
            if isinstance(recalled.model, Hopfield):
                _write_descent(draft, recalled, recalled.model)
            elif isinstance(recalled.model, Synergetic):
                _write_competition(draft, recalled, recalled.model)
            _move_in(draft, folder)
        write_csv(folder / TABLE, list(columns), zip(*columns.values(), strict=True))
    except OSError as error:
        raise JobError(f"{folder} could not be written ({error.strerror or error}). Choose another place.") from error


def _move_in(draft: Path, folder: Path) -> None:
    stale = set(earlier_files(folder)) - {folder / TABLE}
    for new in [path for path in draft.rglob("*") if path.is_file()]:
        place = folder / new.relative_to(draft)
        files.copy_access(place, new)
        shutil.move(new, place)
        stale.discard(place)
    for path in stale:
        path.unlink()
    files.sync_folder(folder / PICTURES)


def _write_pictures(folder: Path, recalled: Recalled) -> None:
    found, count = recalled.found, len(recalled.data.ids)
    for number, (name, result) in enumerate(zip(recalled.data.ids, found["x"], strict=True)):
        stem = "" if name == str(number) else "-" + re.sub(r"\W+", "_", PurePath(name).stem)[:40]
        recall_pictures.picture(result).save(folder / PICTURES / f"{number:0{len(str(count))}}{stem}.png")
    shown = np.unique(np.arange(ON_SHEET) * count // ON_SHEET)
    recall_pictures.sheet([found[name][shown] for name in ("probe", "x", "original")]).save(folder / "sheet.png")


def _write_descent(folder: Path, recalled: Recalled, model: Hopfield) -> None:
    probes, ids = recalled.data.patterns.select(slice(FOLLOWED)), recalled.data.ids[:FOLLOWED]
    per_sweep = 1 if recalled.settings.temperature else FRAMES_A_SWEEP
    course = model.trajectory(probes, recalled.settings, per_sweep)
    recall_pictures.write_animation(folder / "recall.gif", course["states"])
    recall_plots.energies(course["time"], course["energy"], ids, "sweeps").savefig(folder / "energy.png")


def _write_competition(folder: Path, recalled: Recalled, model: Synergetic) -> None:
    competition, xi = model.competition, recalled.found["order_parameters"][:FOLLOWED]
    ids, names, course = recalled.data.ids[:FOLLOWED], recalled.names, competition.course(xi)
    recall_plots.order_parameters(course, ids, names).savefig(folder / "order-parameters.png")
    energy = competition.energy(course["order_parameters"])
    recall_plots.energies(course["time"], energy, ids, "time").savefig(folder / "energy.png")
    recall_plots.basins(competition, xi[0], names).savefig(folder / "basins.png")
    if recalled.settings.oscillate:
        recall_plots.order_parameters(competition.oscillation(xi), ids, names).savefig(folder / "oscillation.png")

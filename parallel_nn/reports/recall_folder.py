"""A recall as a folder: a picture of each result, a table, plots and an animation."""

import re
from pathlib import Path, PurePath

import numpy as np

from parallel_nn.errors import JobError
from parallel_nn.reports import recall_pictures, recall_plots
from parallel_nn.reports.recall_table import Recalled
from parallel_nn.storage.tables import write_csv

ON_SHEET = 12
FOLLOWED = 6
"""The first probes, whose course is plotted."""
FRAMES_A_SWEEP = 8


def write_folder(folder: Path, recalled: Recalled) -> None:
    columns = recalled.columns()
    try:
        (folder / "recalled").mkdir(parents=True, exist_ok=True)
        write_csv(folder / "outcomes.csv", list(columns), zip(*columns.values(), strict=True))
        _write_pictures(folder, recalled)
        (_write_descent if recalled.model.name == "hopfield" else _write_competition)(folder, recalled)
    except OSError as error:
        raise JobError(f"{folder} could not be written ({error.strerror or error}). Choose another place.") from error


def _write_pictures(folder: Path, recalled: Recalled) -> None:
    found, count = recalled.found, len(recalled.data.ids)
    for number, (name, result) in enumerate(zip(recalled.data.ids, found["x"], strict=True)):
        stem = "" if name == str(number) else "-" + re.sub(r"\W+", "_", PurePath(name).stem)[:40]
        recall_pictures.picture(result).save(folder / "recalled" / f"{number:0{len(str(count))}}{stem}.png")
    shown = np.unique(np.arange(ON_SHEET) * count // ON_SHEET)
    recall_pictures.sheet([found[name][shown] for name in ("probe", "x", "original")]).save(folder / "sheet.png")


def _write_descent(folder: Path, recalled: Recalled) -> None:
    probes, ids = recalled.data.patterns.select(slice(FOLLOWED)), recalled.data.ids[:FOLLOWED]
    per_sweep = 1 if recalled.settings.temperature else FRAMES_A_SWEEP
    course = recalled.model.trajectory(probes, recalled.settings, per_sweep)
    recall_pictures.write_animation(folder / "recall.gif", course["states"])
    recall_plots.energies(course["time"], course["energy"], ids, "sweeps").savefig(folder / "energy.png")


def _write_competition(folder: Path, recalled: Recalled) -> None:
    competition, xi = recalled.model.competition, recalled.found["order_parameters"][:FOLLOWED]
    ids, names, course = recalled.data.ids[:FOLLOWED], recalled.names, competition.course(xi)
    recall_plots.order_parameters(course, ids, names).savefig(folder / "order-parameters.png")
    energy = competition.energy(course["order_parameters"])
    recall_plots.energies(course["time"], energy, ids, "time").savefig(folder / "energy.png")
    recall_plots.basins(competition, xi[0], names).savefig(folder / "basins.png")
    if recalled.settings.oscillate:
        recall_plots.order_parameters(competition.oscillation(xi), ids, names).savefig(folder / "oscillation.png")

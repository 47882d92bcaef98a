"""A comparison's table, figures and page."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_nn.jobs.comparing import Comparison, Plane, Ranking, Standing, options_of
from parallel_nn.reports.commands import command
from parallel_nn.reports.page import embedded, percent, write_page
from parallel_nn.settings.comparing import CompareSettings
from parallel_nn.storage.files import publishing
from parallel_nn.storage.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE, TABLE, FIGURES = FILES = ("index.html", "comparison.csv", "comparison.json")
COLOURS = {"elman": "#0072b2", "hopfield": "#000000", "synergetic": "#cc79a7", "linear": "#d55e00", "bayes": "#009e73"}
MOST_NAMED_CLASSES = 20


def table(figures: Ranking) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, for people."""
    header = ["model", "accuracy", "95% interval", "p vs best", "train ms", "predict ms"]
    rows = [
        [
            row.name,
            percent(row.accuracy),
            "{:.1f} to {:.1f}".format(*np.multiply(row.interval, 100)),
            "-" if row.name == figures.best else _chance(row.p_against_best),
            *(f"{1000 * seconds:,.1f}" for seconds in (row.train_seconds, row.predict_seconds)),
            *map(percent, row.noise_accuracies[1:]),
        ]
        for row in figures.models
    ]
    return header + [f"noise {level:g}" for level in figures.noise[1:]], rows


def left_out(figures: Ranking) -> dict[str, str]:
    """Each reason, with the names of the models that it kept out."""
    skipped = figures.skipped
    return {reason: ", ".join(name for name in skipped if skipped[name] == reason) for reason in skipped.values()}


def with_commands(
    comparison: Comparison, source: str, settings: CompareSettings, data_options: Mapping[str, object]
) -> dict[str, Any]:
    """What --json prints: the figures, and in each model's row the command that gives its accuracy again."""
    figures = comparison.figures
    for row in figures["models"]:
        own, common = options_of(row["name"], settings), {**data_options, "seed": settings.seed}
        if settings.folds:  # `train` has one split only
            own = {name: own.get(name) for name in ("hidden", "epochs")} | {"models": row["name"]}
            row["command"] = command(["compare", source], own | {"folds": settings.folds} | common | {"out": "again"})
        else:
            row["command"] = command(["train", row["model"], source], own | common | {"out": "again.h5"})
    return figures


def write_folder(folder: Path, comparison: Comparison, source: str, printed: dict[str, Any]) -> None:
    """`printed` is from `with_commands`."""
    figures, plane = comparison.ranking, comparison.plane
    commands = {row["name"]: row["command"] for row in printed["models"]}
    with publishing(folder / FIGURES) as temporary:
        temporary.write_text(json.dumps({"data": source, **printed}, indent=1))
    plain = ["name", "accuracy", "p_against_best", "train_seconds", "predict_seconds", "ranks"]
    header = [*plain, "interval_low", "interval_high", *(f"accuracy_at_noise_{at:g}" for at in figures.noise[1:])]
    rows = [[*map(asdict(row).get, plain), *row.interval, *row.noise_accuracies[1:]] for row in figures.models]
    write_csv(folder / TABLE, [*header, "command"], ([*row, commands[str(row[0])]] for row in rows))
    write_page(
        folder / PAGE,
        "comparison.html",
        source=source,
        figures=figures,
        table=table(figures),
        commands=commands,
        left_out=left_out(figures),
        ranking=embedded(_ranking(figures.models)),
        noise=embedded(_noise(figures)) if len(figures.noise) > 1 else None,
        boundaries=plane and embedded(_boundaries(plane, figures.models)),
        legend=plane and list(zip(plane.classes, _palette(len(plane.classes)), strict=True))[:MOST_NAMED_CLASSES],
        axes=plane and plane.features,
    )


def _chance(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _figure(height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(10, height), layout="constrained")


def _ranking(rows: list[Standing]) -> "Figure":
    figure = _figure(1 + 0.3 * len(rows))
    accuracy, *times = panels = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
    for place, row in enumerate(rows):
        colour = COLOURS[row.model]
        accuracy.plot(np.multiply(row.interval, 100), [place, place], color=colour)
        accuracy.plot(100 * row.accuracy, place, "o", color=colour)
        for axes, seconds in zip(times, (row.train_seconds, row.predict_seconds), strict=True):
            axes.plot(seconds, place, "o", color=colour)
    accuracy.set_yticks(range(len(rows)), [row.name for row in rows])
    accuracy.set(xlabel="accuracy, %, with its 95% interval", ylim=(len(rows) - 0.5, -0.5))
    for axes, label in zip(times, ("training, s", "prediction, s"), strict=True):
        axes.set(xscale="log", xlabel=label)
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    for axes in panels:
        axes.grid(alpha=0.3)
    return figure


def _noise(figures: Ranking) -> "Figure":
    figure = _figure(4)
    axes, markers = figure.subplots(), {model: iter("osD^v") for model in COLOURS}
    for row in figures.models:
        style: dict[str, Any] = {"color": COLOURS[row.model], "marker": next(markers[row.model]), "label": row.name}
        axes.plot(np.multiply(figures.noise, 100), np.multiply(row.noise_accuracies, 100), linewidth=1, **style)
    axes.set(xlabel="values replaced, %", ylabel="accuracy, %")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _palette(classes: int) -> list[str]:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    colours = colormaps["tab10" if classes <= 10 else "tab20"]
    return [to_hex(colours(number % colours.N)) for number in range(classes)]


def _boundaries(plane: Plane, rows: list[Standing]) -> "Figure":
    """Users' names are left to the page, where any script can be shown and none is read as a formula."""
    from matplotlib.colors import to_rgba_array

    columns = min(len(rows), 3)
    down = -(-len(rows) // columns)
    figure, colours = _figure(9 / max(columns, 2) * down), to_rgba_array([*_palette(len(plane.classes)), "white"])
    for place, row in enumerate(rows):
        axes = figure.add_subplot(down, columns, place + 1)
        axes.imshow(colours[plane.regions[row.name]], origin="lower", extent=plane.extent, aspect="auto", alpha=0.3)
        axes.scatter(plane.x[:, 0], plane.x[:, 1], c=colours[plane.y], s=14, edgecolors="black", linewidths=0.3)
        axes.set_title(f"{row.name}, {percent(row.accuracy)}", fontsize=11)
    return figure

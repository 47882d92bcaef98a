"""Plots of a recall's course."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.models.synergetic.dynamics import Competition

LEADERS = 4
"""The classes that get a colour and a name in a plot of order parameters."""
GRID = 81


def energies(time: Array, energy: Array, ids: Sequence[str], unit: str) -> Figure:
    """Each probe's energy (probes, T) over time."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=unit, ylabel="energy")
    _legend(axes, axes.plot(time, energy.T), ids)
    return figure


def order_parameters(course: Arrays, ids: Sequence[str], classes: Sequence[str]) -> Figure:
    """A panel for each probe, with any changing attention as dotted lines."""
    figure = Figure(figsize=(8, 0.5 + 2 * len(ids)), layout="constrained")
    panels = figure.subplots(len(ids), sharex=True, squeeze=False)[:, 0]
    for probe, (axes, xi) in enumerate(zip(panels, course["order_parameters"], strict=False)):
        peaks = np.abs(xi).max(axis=0)
        ranking = np.argsort(-peaks)[: np.count_nonzero(peaks)]
        for rest in ranking[LEADERS:][:50]:
            axes.plot(course["time"], xi[:, rest], color="0.8", linewidth=0.6)
        lines = [axes.plot(course["time"], xi[:, leader])[0] for leader in ranking[:LEADERS]]
        for line, leader in zip(lines, ranking, strict=False):
            if "attention" in course:
                axes.plot(course["time"], course["attention"][probe, :, leader], ":", color=line.get_color())
        axes.set_title(ids[probe], loc="left", fontsize="medium", parse_math=False)
        axes.set_ylabel("order parameter")
        numbers = course["classes"][probe, ranking] if "classes" in course else ranking
        _legend(axes, lines, [classes[number] for number in numbers[:LEADERS]])
    panels[-1].set_xlabel("time (dotted: attention)" if "attention" in course else "time")
    return figure


def basins(competition: Competition, xi: Array, classes: Sequence[str]) -> Figure:
    """Who wins from each start, between a probe's two strongest classes: as attention is set, and as it might be."""
    pair = np.argsort(-np.abs(xi))[:2]
    given = competition.attention[pair]
    choices = [np.array([1.0, 0.7]), np.ones(2), np.array([0.7, 1.0])]
    choices += [] if any((given == choice).all() for choice in choices) else [given]
    sizes = (np.arange(GRID) + 0.5) / GRID
    starts = np.stack(np.meshgrid(sizes, sizes), axis=-1).reshape(-1, 2)
    figure = Figure(figsize=(3.2 * len(choices), 3.6), layout="constrained")
    colours = ListedColormap(["white", "#9ecae1", "#fdae6b"])
    for axes, attention in zip(figure.subplots(1, len(choices), sharey=True), choices, strict=True):
        winners = replace(competition, attention=attention).winners(starts).reshape(GRID, GRID)
        axes.imshow(winners, colours, vmin=-1, vmax=1, origin="lower", extent=(0, 1, 0, 1))
        axes.plot(*np.abs(xi[pair]), "k+", markersize=10)
        axes.set_title(f"attention {attention[0]:g} and {attention[1]:g}" + " (set)" * bool((attention == given).all()))
        axes.set_xlabel(f"start of {classes[pair[0]]} (wins in blue)", parse_math=False)
    figure.axes[0].set_ylabel(f"start of {classes[pair[1]]} (wins in orange)", parse_math=False)
    return figure


def _legend(axes: Axes, lines: Sequence, names: Sequence[str]) -> None:
    if lines:
        for text in axes.legend(lines, list(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
            text.set_parse_math(False)

"""A study's figures, from its summary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from parallel_nn.studies.analysis.figures import Point, Summary

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which stay apart for colour-blind readers."""
MARKERS = "osD^vPX"
SHARES = {"compute": "#0072b2", "communication": "#e69f00", "waiting": "#c9ced6"}
MOST_PANELS = 8


def speedup(summary: Summary) -> Figure:
    scaled = summary.scaling == "weak"
    return _over_ranks(summary, "speedup", "scaled speed-up" if scaled else "speed-up")


def time(summary: Summary) -> Figure:
    return _over_ranks(summary, "seconds", "processing time (s)")


def ranks(summary: Summary) -> Figure:
    """For each series' points, the shares of each rank's time in the run of median length."""
    rows = [points[:: -(-len(points) // MOST_PANELS)][::-1] for points in (own[::-1] for _, own in _series(summary))]
    figure = Figure(figsize=(9.6, 0.6 + 2.3 * len(rows)), layout="constrained")
    grid, first = figure.add_gridspec(len(rows)), None
    for row, points in enumerate(rows):
        widths = [3 + min(point.ranks, 4) for point in points]
        panels = grid[row].subgridspec(1, len(points), width_ratios=widths)
        for column, point in enumerate(points):
            axes = figure.add_subplot(panels[column], sharey=first)
            first = first or axes
            _stack(axes, point)
            axes.tick_params(labelleft=column == 0)
            axes.set_ylabel(f"{point.series}\n% of the time".replace(", ", ",\n") if column == 0 else "")
    title = f"at most {MOST_PANELS} of each series' counts are shown" if _leaves_out_panels(summary) else None
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=3, frameon=False, title=title)
    return figure


def _leaves_out_panels(summary: Summary) -> bool:
    """Whether `ranks` shows only some of the counts."""
    return any(len(points) > MOST_PANELS for _, points in _series(summary))


def _series(summary: Summary) -> Iterator[tuple[str, list[Point]]]:
    for series in summary.series:
        yield series.name, [point for point in summary.points if point.series == series.name]


def _over_ranks(summary: Summary, name: str, label: str) -> Figure:
    """Measured medians with their intervals, the cost model's lines, and the ideal."""
    figure = Figure(figsize=(5.6, 4.2 + 0.1 * len(summary.series)), layout="constrained")
    axes, handles = figure.subplots(), []
    counts = np.unique([point.ranks for point in summary.points])
    for number, (series, points) in enumerate(_series(summary)):
        style: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}
        _draw(axes, points, name, style)
        handles.append(Line2D([], [], linestyle="", label=f"measured: {series}", **style))
    gain = counts if name == "speedup" or summary.scaling == "strong" else np.ones(len(counts))
    ideal = gain if name == "speedup" else summary.fastest_sequential.seconds / gain
    _rank_axis(axes, counts, ideal)
    # The axis follows the medians, since the interval of two noisy runs can be vast.
    drawn = (getattr(point, key) for point in summary.points for key in (name, f"predicted_{name}"))
    values = [*ideal, *filter(None, drawn)]
    axes.set_ylim((0, 1.12 * max(values)) if axes.get_yscale() == "linear" else (min(values) / 1.3, 1.3 * max(values)))
    handles += [Line2D([], [], color="0.3", linestyle="--", label="analytical"), axes.lines[-1]]
    if any(point.labels for point in summary.points):
        text = " or ".join(sorted({label for point in summary.points for label in point.labels}))
        handles.append(Line2D([], [], color="0.3", marker="o", markerfacecolor="white", linestyle="", label=text))
    axes.set_ylabel(label)
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure


def _draw(axes: Axes, points: list[Point], name: str, style: dict[str, Any]) -> None:
    for point in points:
        value = getattr(point, name)
        low, high = getattr(point, f"{name}_interval") or (value, value)
        face = "white" if point.labels else style["color"]
        axes.errorbar(point.ranks, value, [[value - low], [high - value]], markerfacecolor=face, capsize=3, **style)
    modelled = [point for point in points if "oversubscribed" not in point.labels and point.predicted_seconds]
    predicted = [getattr(point, f"predicted_{name}") for point in modelled]
    axes.plot([point.ranks for point in modelled], predicted, "--_", color=style["color"], linewidth=1.2)


def _rank_axis(axes: Axes, counts: Any, ideal: Any) -> None:
    """Set the scales, and draw the ideal last."""
    if len(counts) < counts[-1] / 2:  # the counts grow by factors
        axes.set_xscale("log", base=2)
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value:.3g}" if value < 1e3 else f"{value:.0f}")
        )
        axes.yaxis.set_minor_formatter(NullFormatter())
    shown = counts[:: -(-len(counts) // 12)]
    axes.set_xticks(shown, [str(count) for count in shown])
    axes.plot(counts, ideal, ":", color="0.45", label="ideal", zorder=1)
    axes.set_xlabel("ranks")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _stack(axes: Axes, point: Point) -> None:
    count, bottom = point.ranks, np.zeros(point.ranks)
    for share, colour in SHARES.items():
        top = bottom + [
            100 * getattr(rank, share) / (rank.compute + rank.communication + rank.waiting) for rank in point.per_rank
        ]
        if count <= 32:
            axes.bar(range(count), top - bottom, bottom=bottom, color=colour, label=share)
        else:
            axes.stairs(top, np.arange(count + 1) - 0.5, baseline=bottom, fill=True, color=colour, label=share)
        bottom = top
    axes.set_title("\n".join([f"{count} ranks" if count > 1 else "sequential", *point.labels]), fontsize="small")
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    axes.set(xlabel="rank", xlim=(-0.7, count - 0.3), ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)

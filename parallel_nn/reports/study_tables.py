"""A study's table: in full for programs, and in short for people and for LaTeX."""

from collections.abc import Callable
from typing import Any

from parallel_nn.studies.analysis.figures import OptimalRanks, Point, Summary

_SERIES = ("series", "partition", "lanes", "blocks", "reduce", "dedicated_master")
_ESTIMATES = ("seconds", "speedup", "efficiency", "serial_fraction", "speedup_over_fastest")
_PLAIN = (
    "predicted_seconds",
    "predicted_speedup",
    "load_balance",
    "communication_efficiency",
    "startup_seconds",
    "identical_weights",
    "patterns",
    "steps",
    "repeats",
    "batch",
)


def full(summary: Summary) -> tuple[list[str], list[list[Any]]]:
    rows = []
    for point in summary.points:
        row = {
            "model": summary.model,
            "data": summary.data,
            **{name: getattr(point, name) for name in (*_SERIES, "ranks")},
        }
        for name in _ESTIMATES:
            low, high = getattr(point, f"{name}_interval") or (None, None)
            row |= {name: getattr(point, name), f"{name}_low": low, f"{name}_high": high}
        rows.append(row | {name: getattr(point, name) for name in _PLAIN} | {"labels": "; ".join(point.labels)})
    return list(rows[0]), [list(row.values()) for row in rows]


def short(summary: Summary, with_intervals: tuple[str, ...] = _ESTIMATES) -> tuple[list[str], list[list[str]]]:
    """Cells as text. Columns that would say nothing are left out."""
    points = summary.points

    def estimate(name: str, style: str) -> Callable[[Point], str]:
        def text(point: Point) -> str:
            value = "-" if getattr(point, name) is None else format(getattr(point, name), style)
            interval = getattr(point, f"{name}_interval", None) if name in with_intervals else None
            return f"{value} [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else value

        return text

    columns: dict[str, Callable[[Point], str] | None] = {
        "series": (lambda point: point.series) if len(summary.series) > 1 else None,
        "ranks": lambda point: str(point.ranks),
        "route": _route if any(_route(point) != "-" for point in points) else None,
        "patterns": (lambda point: f"{point.patterns:,}") if summary.scaling == "weak" else None,
        "seconds": estimate("seconds", ".4g"),
        "predicted": estimate("predicted_seconds", ".4g") if points[0].predicted_seconds else None,
        "speed-up": estimate("speedup", ".2f"),
        "over fastest": estimate("speedup_over_fastest", ".2f") if has_faster_sequential(summary) else None,
        "efficiency": estimate("efficiency", ".0%"),
        "serial fraction": estimate("serial_fraction", ".3f"),
        "note": _note if any(map(_note, points)) else None,
    }
    shown = {name: cell for name, cell in columns.items() if cell}
    return list(shown), [[cell(point) for cell in shown.values()] for point in points]


def latex(summary: Summary) -> str:
    """A tabular for the booktabs package. No cell holds a user's text."""
    header, rows = short(summary)
    alignment = "".join("l" if name in ("series", "route", "note") else "r" for name in header)
    head, *body = (" & ".join(cells).replace("%", r"\%") + r" \\" for cells in [header, *rows])
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    level = f", with {summary.confidence:.0%} confidence intervals" if summary.confidence else ""
    legend = f"% Medians{level}. Needs \\usepackage{{booktabs}}."
    return "\n".join([legend, *lines, r"\end{tabular}", ""])


def has_faster_sequential(summary: Summary) -> bool:
    return any(point.speedup_over_fastest != point.speedup for point in summary.points)


def result_name(summary: Summary) -> str:
    """What every run must have in common with the sequential one."""
    return "recalled patterns" if summary.phase == "recall" else "weights"


def measured(found: OptimalRanks) -> str:
    return _count(found.measured, found.measured_at_least)


def predicted(found: OptimalRanks) -> str:
    return _count(found.predicted, found.predicted_at_least)


def _count(ranks: int | None, at_least: bool | None) -> str:
    if ranks is None:
        return "not known"
    return f"at least {ranks}" if at_least else str(ranks)


def _route(point: Point) -> str:
    """A single row of ranks has nothing to reduce."""
    return point.reduce if point.ranks > 1 and point.partition in ("patterns", "grid") else "-"


def _note(point: Point) -> str:
    return ", ".join(point.labels + ["OTHER WEIGHTS"] * (not point.identical_weights))

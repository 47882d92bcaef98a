"""A study's page, figures and tables."""

import shlex
from pathlib import Path

import matplotlib

from parallel_nn.reports import study_method, study_plots, study_tables
from parallel_nn.reports.page import embedded, write_page
from parallel_nn.storage.files import publishing
from parallel_nn.storage.studies import FIGURES, StudyFolder
from parallel_nn.storage.tables import write_csv
from parallel_nn.studies.analysis.figures import Summary


def write_study_page(path: Path, summary: Summary) -> None:
    write_page(
        path,
        "study.html",
        study=summary.to_json(),
        optima={each.name: each.optimal_ranks for each in summary.series},
        figures={name: embedded(getattr(study_plots, name)(summary)) for name in FIGURES},
        table=study_tables.short(summary),
        method=study_method.paragraph(summary),
        result_name=study_tables.result_name(summary),
        command=shlex.join,
        measured=study_tables.measured,
        predicted=study_tables.predicted,
        has_faster_sequential=study_tables.has_faster_sequential(summary),
    )


def write_study_files(folder: Path, summary: Summary) -> None:
    """All of `storage.studies.RESULTS`."""
    header, rows = study_tables.full(summary)
    StudyFolder(folder).write_results(summary.to_json(), header, rows)
    write_csv(folder / "table.csv", header, rows)
    with publishing(folder / "table.tex") as temporary:
        temporary.write_text(study_tables.latex(summary), encoding="utf-8")
    for name in FIGURES:
        figure = getattr(study_plots, name)(summary)
        for kind in ("pdf", "png"):
            # Journals refuse the Type 3 fonts that are the default.
            with publishing(folder / f"{name}.{kind}") as temporary, matplotlib.rc_context({"pdf.fonttype": 42}):
                figure.savefig(temporary, dpi=200)
    write_study_page(folder / "report.html", summary)

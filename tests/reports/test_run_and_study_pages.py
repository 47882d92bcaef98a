"""The pages, as a browser shows them."""

import csv
import html
import json
import os
import re
import shutil

import numpy as np
import pytest

from parallel_nn.reports.studies import write_study_files
from parallel_nn.studies.analysis.summary import summarise
from tests.made_studies import write_study
from tests.processes import run

MARKUP = '<img src="http://example.invalid/x.png"><script>document.title="ran"</script>'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PROBE = """<script>addEventListener("load", () => { const d = document.querySelector("iframe").contentDocument;
document.querySelector("pre").textContent = JSON.stringify({
  text: d.body.innerText, scripts: d.scripts.length, requests: d.defaultView.performance.getEntriesByType("resource"),
  widths: [...d.images].map(image => image.naturalWidth),
  addresses: [...d.querySelectorAll("[src], [href]")].map(each => (each.src || each.href).slice(0, 5)),
  confusion: [...d.querySelectorAll("#confusion tr")].map(row => [...row.cells].map(cell => cell.innerText))})})
</script><pre></pre><iframe src="%s" width="1200"></iframe>"""


def opened(page):
    """What headless Chromium finds in a page, through a frame around it. No name resolves for it."""
    if not CHROMIUM and "CI" not in os.environ:
        pytest.skip("chromium is not on the PATH")
    frame = page.with_name("frame.html")
    frame.write_text(PROBE % page.name)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'profile'}"]
    shown = run([CHROMIUM, *flags, "--dump-dom", frame.as_uri()]).stdout
    found = json.loads(html.unescape(re.search("<pre>(.*)</pre>", shown, re.DOTALL)[1]))
    assert (found["scripts"], found["requests"], set(found["addresses"])) == (0, [], {"data:"})
    assert all(found["widths"]), "an image did not decode"
    return found


def noise(folder, classes):
    x = np.random.default_rng(0).integers(0, 256, (20 * len(classes), 6, 6), dtype=np.uint8)
    np.savez(folder / "data.npz", x=x, y=np.array(classes * 20))


def test_a_runs_page_shows_curves_confusion_and_mistakes_with_names_as_text(tmp_path, cli):
    noise(tmp_path, [MARKUP, r"$\nonsense$", "=1+1"])
    cli("train", "linear", "data.npz", "--rule", "perceptron", "--out", "run.h5", "--holdout", 0.5, "-n", 1)
    cli("report", "run.h5", "--out", "run.html")
    page = opened(tmp_path / "run.html")
    header, *rows = page["confusion"]
    assert set(header[1:]) == {MARKUP, r"$\nonsense$", "=1+1"}
    counts = np.array([row[1:] for row in rows], int)
    assert counts.sum(axis=1).tolist() == [10, 10, 10]
    assert "Learning curves" in page["text"]
    assert page["widths"][1:] == [6] * min(24, 30 - counts.trace())


def test_a_studys_page_and_table_keep_names_as_text(tmp_path, cli):
    folder = write_study(tmp_path / "study", {1: [10, 11], 2: [5, 6], 8: [4, 5]}, data=f"={MARKUP}", host=MARKUP)
    write_study_files(folder, summarise(folder))
    cli("report", "study", "--out", "study.html")
    page = opened(tmp_path / "study.html")
    assert len(page["widths"]) == 3
    assert all(text in page["text"] for text in (f"on ={MARKUP}", "at least 2", "oversubscribed", "1.91"))
    with (folder / "table.csv").open() as table:
        assert {row["data"] for row in csv.DictReader(table)} == {f"'={MARKUP}"}
    tabular = (folder / "table.tex").read_text().splitlines()[1:]
    assert not re.search(r"(?<!\\)%", "".join(tabular))
    assert {line.count("&") for line in tabular if line.endswith(r"\\")} == {7}
    assert (folder / "speedup.pdf").read_bytes().startswith(b"%PDF")


def test_a_page_is_written_for_many_classes_and_for_a_run_without_a_test(tmp_path, cli):
    noise(tmp_path, [f"class {number}" for number in range(40)])
    for name, options, text in [("many", ("--holdout", 0.5), "taken for"), ("untested", (), "no test patterns")]:
        cli("train", "bayes", "data.npz", "--out", f"{name}.h5", *options, "-n", 1)
        cli("report", f"{name}.h5", "--out", f"{name}.html")
        assert text in (tmp_path / f"{name}.html").read_text()


def test_a_report_replaces_no_file_and_names_a_wrong_source(tmp_path, cli):
    (tmp_path / "page.html").write_text("mine")
    assert "exists already" in cli("report", ".", "--out", "page.html", status=2).stderr
    assert "holds no study" in cli("report", ".", "--out", "new.html", status=2).stderr
    assert "not a run file" in cli("report", "page.html", "--out", "new.html", status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

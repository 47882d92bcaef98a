"""What a study's page tells its reader."""

import html
import re

import pytest

from parallel_nn.reports import studies, study_plots
from parallel_nn.studies.analysis.summary import summarise
from tests.made_studies import workload, write_study


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(studies, "embedded", lambda figure: "")

    def text(seconds, **options):
        studies.write_study_page(tmp_path / "page.html", summarise(write_study(tmp_path / "study", seconds, **options)))
        body = (tmp_path / "page.html").read_text().partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    return text


def test_the_page_opens_with_one_recommendation_its_reason_and_the_interval_and_holds_the_method(page):
    seconds = {1: [10, 10.1], 32: [0.4, 0.41], 64: [0.25, 0.255], 128: [0.3, 0.31]}
    text = page(seconds, work=workload(128), cores=32, hosts=4)
    opening, method = text.partition("Speed-up and processing time")[0], text.partition("Method")[2]
    assert "Use 64 ranks on the tree route. More were no faster: 128 ranks gave a speed-up of 32.95" in opening
    assert re.search(r"39\.80 \[3\d\.\d\d, 4\d\.\d\d\] speed-up, with its 95% confidence interval", opening)
    assert "at least" not in opening
    named = ["10,240 patterns from made.npz", "hidden 8", "batch 1024", "32, 64 and 128 ranks", "tree route", "4 hosts"]
    assert all(words in method for words in [*named, "warm-up", "order was reversed", "95% Student intervals"])


@pytest.mark.parametrize(
    ("seconds", "warning"), [({1: [10], 2: [6]}, "timed only once"), ({1: [10, 11], 2: [3, 3.1]}, "far above 100%")]
)
def test_one_repeat_or_an_impossible_efficiency_gets_a_warning_and_no_intervals(page, seconds, warning):
    text = page(seconds)
    assert warning in text and "no intervals are given" in text
    assert "confidence" not in text and "95%" not in text and "[" not in text


def test_a_figure_that_leaves_counts_out_says_so(tmp_path):
    summary = summarise(write_study(tmp_path, {ranks: [10 / ranks] for ranks in range(1, 10)}, cores=16))
    figure = study_plots.ranks(summary)
    assert len(figure.axes) < 9 and "at most 8" in figure.legends[0].get_title().get_text()

"""A random table, written in random ordinary ways, gives the same weights and the same answers by every way in."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import arrays_like, from_arrays
from parallel_nn.data.loading import load_like
from parallel_nn.data.tables import files
from parallel_nn.jobs import prediction
from parallel_nn.jobs.preparing import prepare
from parallel_nn.jobs.training import train
from parallel_nn.settings.bayes import BayesSettings
from parallel_nn.settings.data import PreparingSettings
from tests.data.samples import load


def random_table(random):
    rows = int(random.integers(25, 70))
    columns = {
        name: random.normal(random.choice([0, 40, 3000]), random.choice([1, 500]), rows).round(2)
        for name in ("height", "girth (cm)", "Temp", "mass")[: random.integers(2, 5)]
    }
    columns["height"][random.integers(1, rows, 2)] = np.nan
    columns["soil"] = random.choice(["clay", "sand, wet", "average"], rows)
    frame = pd.DataFrame(columns)
    return frame[random.permutation(frame.columns)].assign(label=random.choice(["oak", "ash", "red elm"], rows))


def as_text(frame, random):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    separator, gap, form = pick(",", ";", "\t", "|"), pick("", "NA", "?", "n/a"), pick("{}", "{:.2f}", "{:,.2f}")
    marks = str.maketrans(",.", pick(",.", ".,"))
    rows = [
        [cell if isinstance(cell, str) else gap if cell != cell else form.format(cell).translate(marks) for cell in row]
        for row in frame.to_numpy().tolist()
    ]
    width, units = frame.shape[1], ["" if name in ("soil", "label") else "cm" for name in frame]
    rows = [list(frame), *pick([], [units]), *rows]
    if pick(False, True):
        rows = [
            [name, *row]
            for name, row in zip(["id", *[""] * (len(rows) - len(frame) - 1), *frame.index], rows, strict=True)
        ]
        width += 1
    title = pick([], [["Survey at 20 °C"], []], [["Survey", *[""] * (width - 1)]])
    footer = pick([], [[], ["Source: the forester"]], [["Total", *["1"] * (width - 2), ""]], [[""] * width] * 3)
    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=pick("\n", "\r\n", "\r")).writerows(
        title + rows + footer
    )
    return pick(bytes, gzip.compress)(text.getvalue().encode(pick("utf-8", "utf-8-sig", "cp1252", "utf-16")))


def as_arff(frame):
    kinds = {n: "real" if c.dtype == float else "{" + ",".join(map(repr, set(c))) + "}" for n, c in frame.items()}
    head = "".join(f"@attribute '{name}' {kind}\n" for name, kind in kinds.items())
    rows = [",".join("?" if cell != cell else repr(cell) for cell in row) for row in frame.to_numpy().tolist()]
    return f"@relation trees\n{head}@data\n" + "\n".join(rows).replace("'", '"') + "\n"


def spellings(frame, random, folder):
    paths = [folder / name for name in ("t.xlsx", "t.parquet", "0.csv", "1.csv", "2.txt", "3.tsv")]
    frame.to_excel(paths[0], index=False, startrow=int(random.integers(3)))
    frame.to_parquet(paths[1])
    for path in paths[2:]:
        path.write_bytes(as_text(frame, random))
    return paths


def fitted(split):
    return train("bayes", BayesSettings(), split, placement=Placement(1), review=False)


@pytest.mark.parametrize("seed", range(8))
def test_every_spelling_gives_the_same_weights_and_answers(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(files, "PIECE_SIZE", (2**21, 900)[seed % 2])
    monkeypatch.setattr(files, "threads_for", lambda size: 1 + seed % 3)
    random = np.random.default_rng(seed)
    frame = random_table(random)
    inputs, paths = frame.drop(columns="label"), spellings(frame, random, tmp_path)
    from_frame = from_arrays(inputs, frame["label"], "classify")
    expected = fitted(from_frame)
    answers = prediction.predict(prediction.loaded(expected), from_frame.train)["probabilities"]
    for path, other in zip(paths, paths[1:] + paths[:1], strict=True):
        prepared = tmp_path / f"{path.name}.h5"
        prepare(str(path), PreparingSettings(), prepared)
        run = fitted(load(path))
        hashes = {each.weights_sha256 for each in (run, fitted(load(prepared)), expected)}
        assert len(hashes) == 1
        later = [load_like(str(source), run.encoding, "ignored").patterns for source in (path, other, prepared)]
        for patterns in (*later, arrays_like(inputs.iloc[:, ::-1], run.encoding)):
            np.testing.assert_array_equal(
                prediction.predict(prediction.loaded(run), patterns)["probabilities"], answers
            )


def test_an_arff_file_gives_the_same_weights(tmp_path):
    frame = random_table(np.random.default_rng(0))
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "t.arff").write_text(as_arff(frame))
    assert len({fitted(load(tmp_path / name)).weights_sha256 for name in ("t.csv", "t.arff")}) == 1

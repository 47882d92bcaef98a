import sys

import h5py
import numpy as np
import pytest
from PIL import Image

from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError
from parallel_nn.jobs.preparing import prepare
from parallel_nn.settings.data import PreparingSettings
from tests.data.drawing import numeral, scan
from tests.data.samples import as_csv, assert_same, load, written
from tests.processes import run

ROWS = [[f"s{n % 4}", n // 4, "" if n == 5 else n * 1.5, ["clay", "sand"][n % 3 > 0], "éb"[n % 2]] for n in range(24)]
TABLE = as_csv([["subject", "t", "v", "soil", "class"], *ROWS])
SERIES = as_csv([["year", "v"], *([1900 + n, "" if n == 9 else n * n % 7] for n in range(40))])


@pytest.fixture
def scans(tmp_path):
    for number in range(6):
        path = tmp_path / "scans" / "ab"[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scan(numeral(100, 4 + number), "gradient", seed=number)).save(path)
    return tmp_path / "scans"


def prepared(source, out, **settings):
    prepare(str(source), PreparingSettings(**settings), out)
    return out


@pytest.mark.parametrize(
    ("text", "task", "settings"),
    [
        (TABLE, "classify", {"group": "subject"}),
        (TABLE, "classify", {"sequence": "subject"}),
        (TABLE, "regress", {"sequence": "subject", "target": "t", "keep": "soil", "time": None}),
        (SERIES, "forecast", {}),
    ],
    ids=["rows", "recordings", "targets a step", "series"],
)
def test_a_prepared_table_splits_and_fits_as_the_table_does(tmp_path, text, task, settings):
    table = written(tmp_path / "t.csv", text)
    out = prepared(table, tmp_path / "p.h5", task=task, **settings)
    direct, through = load(table, task, holdout=0.25, **settings), load(out, task, holdout=0.25)
    assert_same(through.train, direct.train)
    assert_same(through.test.patterns, direct.test.patterns)
    assert through.encoding == direct.encoding and list(through.test.ids) == list(direct.test.ids)


@pytest.mark.parametrize("settings", [{}, {"size": "9x7", "colour": True}, {"crop": True, "binarize": True}])
def test_steps_are_taken_once_whether_later_data_is_raw_or_prepared(tmp_path, scans, settings):
    out = prepared(scans, tmp_path / "p.h5", **settings)
    direct = load(scans, **settings)
    for split in (load(out), load(out, **settings)):
        assert_same(split.train, direct.train)
        assert split.encoding == direct.encoding
    for source in (scans, out):
        later = load_like(str(source), direct.encoding, "required")
        assert_same(later.patterns, direct.train)
        assert later.ids[3] == "b/1.png"


def test_data_prepared_unlike_the_training_data_is_refused(tmp_path, scans):
    with pytest.raises(InputError, match="prepared with --binarize"):
        load(scans, test=prepared(scans, tmp_path / "p.h5", binarize=True))


def test_a_newer_format_is_named(tmp_path):
    with h5py.File(prepared("digits", tmp_path / "p.h5"), "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="format 99"):
        load(tmp_path / "p.h5")


def test_the_command_writes_the_file_and_a_preview_of_its_images(tmp_path, scans, cli_json):
    result = cli_json("prepare", scans, "--out", "p.h5", "--binarize", "--crop", "--preview")
    assert (result["patterns"], result["shape"], result["classes"]) == (6, [32, 32], 2)
    with h5py.File(tmp_path / "p.h5") as file, Image.open(tmp_path / "p.png") as preview:
        np.testing.assert_array_equal(np.asarray(preview)[4:132:4, 4:132:4, 0], 255 - file["x"][0])
        assert file["y"].asstr()[()].tolist() == list("aaabbb") and file["x"].id.get_offset() % 4096 == 0


def test_a_failure_harms_no_file(tmp_path, scans, cli):
    out = written(tmp_path / "p.h5", "earlier")
    assert "--overwrite" in cli("prepare", scans, "--out", out, status=2).stderr
    written(scans / "b/9.png", (scans / "b/1.png").read_bytes()[:500])
    assert "9.png is damaged" in cli("prepare", scans, "--out", out, "--overwrite", status=2).stderr
    assert out.read_text() == "earlier" and sorted(path.name for path in tmp_path.iterdir()) == ["p.h5", "scans"]


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA covers all allocations only on Linux")
def test_an_array_larger_than_memory_is_converted_and_then_mapped(tmp_path):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", ">i4", (8000, 100, 100))
    x[-1] = 7
    code = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (150_000_000,) * 2);"
        "from parallel_nn.__main__ import main; sys.argv[1:] = 'prepare x.npy --out p.h5'.split(); main()"
    )
    run([sys.executable, "-c", code], cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"})
    patterns = load(tmp_path / "p.h5", "store").train
    assert patterns.file.dtype == "|u1" and (patterns.x[-1] == 7).all() and not patterns.x[:-1].any()

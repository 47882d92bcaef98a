import gzip
import io
import json
import struct
import sys
import zipfile

import h5py
import numpy as np
import pytest

from parallel_nn.errors import InputError
from tests.data.samples import as_csv, idx, load, png, written
from tests.processes import run

CAPPED = """
import json, resource, sys
from parallel_nn.errors import InputError
from tests.data.samples import load
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
for path, settings in json.loads(sys.argv[2]):
    try:
        split = load(path, **settings)
        print(len(split.train), int(split.train.select(slice(-1, None)).flat().sum()))
    except InputError as error:
        print(error)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA covers all allocations only on Linux")


def under_cap(cap, cases):
    cases = json.dumps([(str(path), settings) for path, settings in cases])
    return run([sys.executable, "-c", CAPPED, cap, cases], env={"OPENBLAS_NUM_THREADS": "1"}).stdout.splitlines()


def npy_header(shape, descr="|u1"):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": descr, "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def oversized(folder):
    """Files past each limit, with the settings to load them and words of the message."""
    store, lie = {"purpose": "store"}, struct.pack(">4I", 0x803, 10**7, 28, 28) + bytes(1000)
    with zipfile.ZipFile(folder / "lie.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_header((10**7, 1000)) + bytes(1000))
    with h5py.File(folder / "hollow.h5", "w") as file:
        file.create_dataset("x", (10**7, 1000), "u1", chunks=(10, 1000))
    np.savez(folder / "classes.npz", x=np.zeros((10_001, 2)), y=np.arange(10_001))
    np.save(folder / "series.npy", np.zeros(100_000))
    names = as_csv([["name", "class"], *([f"n{n}", n % 2] for n in range(1001))])
    return [
        (written(folder / "big.png", png(13_000, 13_000, 8, 0, b"")), store, "150,000,000 pixels"),
        (written(folder / "huge.png", png(90_000, 90_000, 8, 0, b"")), store, "150,000,000 pixels"),
        ("digits", {"size": "20000x20000"}, "150,000,000 pixels"),
        ("digits", {"size": "5000x5000"}, "GB of memory"),
        (written(folder / "wide.csv", ("1," * 100_000 + "1\n") * 3), {}, "limit of 100,000"),
        (written(folder / "names.csv", names), {"keep": "name"}, "limit of 1,000"),
        (folder / "classes.npz", {}, "limit of 10,000"),
        (folder / "series.npy", {"purpose": "forecast", "window": 50_000}, "GB of memory"),
        (written(folder / "bomb.csv.gz", gzip.compress(b"0,0\n" * 2**20) * 50), {}, "200 times its size"),
        (written(folder / "lie-idx3-ubyte", lie), store, "more than the file can hold"),
        (written(folder / "lie-idx3-ubyte.gz", gzip.compress(lie)), store, "more than the file can hold"),
        (written(folder / "lie.npy", npy_header((10**7, 1000))), store, "more than the file can hold"),
        (folder / "lie.npz", store, "more than the file can hold"),
        (folder / "hollow.h5", store, "more than the file can hold"),
    ]


@linux
def test_input_past_each_limit_is_refused_under_a_cap_of_2_gb(tmp_path):
    cases = oversized(tmp_path)
    messages = under_cap(2 * 10**9, [case[:2] for case in cases])
    assert [words for (*_, words), message in zip(cases, messages, strict=True) if words not in message] == []


@linux
def test_an_array_of_four_times_the_cap_is_checked_and_split(tmp_path):
    for name, dtype in (("x.npy", "f4"), ("wide.npy", ">f4")):
        x = np.lib.format.open_memmap(tmp_path / name, "w+", dtype, (20_000, 100, 100))
        x[0], x[-1] = 0.5, 2.5
    np.save(tmp_path / "y.npy", np.arange(20_000) % 2)
    cases = [(tmp_path / "x.npy", {"train_per_class": 9999}), (tmp_path / "wide.npy", {"purpose": "store"})]
    mapped, refused = under_cap(2 * 10**8, cases)
    assert mapped == "19998 0" and "parallel-nn prepare" in refused


def mutated(data, random):
    data = bytearray(data)
    for _ in range(random.integers(1, 4)):
        at, kind = int(len(data) * random.random() ** 2), random.integers(5)
        piece = data[random.integers(len(data) + 1) :][: random.integers(1, 9)]
        edits = (
            random.bytes(1),
            b"",
            piece,
            random.choice(np.array([b":", b",", b"\n", b'"', b"?", b"@", b"-", b"e9", b"\xff" * 4])),
        )
        data[at : len(data) if kind == 4 else at + random.integers(4)] = bytes(edits[kind % 4]) if kind < 4 else b""
    return bytes(data)


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


IMAGES = np.arange(48, dtype="f4").reshape(3, 4, 4)
SEEDS = {
    "images-idx3-ubyte": (idx(IMAGES), "store", {}),
    "images-idx3-ubyte.gz": (gzip.compress(idx(IMAGES), mtime=0), "store", {}),
    "a.ts": (
        b"@dimensions 2\n@equalLength false\n@classLabel true a b\n@data\n1,2,?:3,4,5:a\n1.5,2e3:-3,4:b\n",
        "classify",
        {},
    ),
    "b.ts": (b"@timeStamps true\n@targetLabel true\n@data\n(0,1),(1,2):0.5\n(0,3),(1,4),(2,5):1.5\n", "regress", {}),
    "a.npz": (npz(x=IMAGES, y=[0, 1, 0]), "classify", {}),
    "a.npy": (npy_header((3, 4, 4), "<f4") + IMAGES.tobytes(), "store", {}),
    "a.png": (png(4, 2, 8, 0, bytes(10)), "store", {"crop": True}),
    "a.csv": (b'Title\nid,v,w,class\n1,2.5,"x y",a\n2,NA,z,b\n3,4,z,a\n4,1,z,b\n', "classify", {}),
    "b.csv": (b"date;v\n01.02.2020;1,5\n01.03.2020;\n01.04.2020;3\n01.05.2020;4\n01.06.2020;2\n", "forecast", {}),
    "c.csv": (b"r,t,v,y\na,0,1,2\na,1,,3\nb,0,2,1\nb,1,5,1\n", "regress", {"sequence": "r"}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_loads_or_gets_a_message(tmp_path, name):
    data, purpose, settings = SEEDS[name]
    assert len(load(written(tmp_path / name, data), purpose, **settings).train)
    random = np.random.default_rng(0)
    for _ in range(150):
        try:
            patterns = load(written(tmp_path / name, mutated(data, random)), purpose, **settings).train
        except InputError as error:
            assert name in str(error)
        else:
            assert len(patterns) and np.isfinite(patterns.x).all() and patterns.x.nbytes < 10**6

"""The kernel cache heals itself, and rests on none of numba's private names."""

import importlib
import os
import sys

import numpy as np
import pytest
from numba import types
from numba.core import caching

from parallel_nn.kernels import cache, compiler, numba_internals

DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:200] + bytes(len(content[200:-200])) + content[200:][-200:],
}


def doubled(values):
    return 2 * values[0]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a kernel through an empty cache, checks its answer, and tells whether it had to be compiled."""
    monkeypatch.setattr(cache, "root", lambda: tmp_path)

    def was_compiled():
        announced = []
        monkeypatch.setattr(cache, "ANNOUNCE", [lambda: announced.append(True)])
        assert compiler.kernel(compiler.array(types.int64, 1))(doubled)(np.array([21])) == 42
        return bool(announced)

    return was_compiled


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_compiled_again_once(load, tmp_path, damage, suffix):
    assert [load(), load()] == [True, False]
    [file] = tmp_path.rglob(f"*.{suffix}")
    whole = file.read_bytes()
    file.write_bytes(DAMAGE[damage](whole) if len(whole) > 400 or damage != "zeroed" else bytes(len(whole)))
    assert [load(), load()] == [True, False]
    assert len(list(tmp_path.iterdir())) == 1


def test_only_damaged_kernels_are_counted_and_discarded(load, tmp_path):
    load()
    assert cache.discard_damaged() == 0
    next(tmp_path.rglob("*.nbc")).unlink()
    assert cache.discard_damaged() == 1
    assert not list(tmp_path.iterdir())


def test_what_an_ended_compiler_left_is_swept_up_once_it_is_old(load):
    abandoned, in_use = cache.private_folder(), cache.private_folder()
    os.utime(abandoned, (0, 0))
    load()
    assert (abandoned.exists(), in_use.exists()) == (False, True)


def test_a_numba_without_the_private_names_compiles_and_loads(load, monkeypatch):
    private = caching.Cache._load_overload
    monkeypatch.delattr(caching.Cache, "_load_overload")
    monkeypatch.setattr(caching.Cache, "load_overload", private)
    monkeypatch.setattr(numba_internals, "resolve_name", lambda name: importlib.import_module("numba.core.gone"))
    monkeypatch.setattr(compiler, "OPTIONS", {"nogil": True, **numba_internals.known_options(_nrt=False)})
    assert "_nrt" not in compiler.OPTIONS
    assert ",+" in numba_internals.cpu_features() or sys.platform != "linux"
    assert [load(), load()] == [True, False]


def test_this_numba_has_the_private_names_that_make_start_up_quick(load, monkeypatch):
    load()
    monkeypatch.setattr("numba.core.dispatcher.Dispatcher.compile", None)
    assert not load()
    assert compiler.OPTIONS["_nrt"] is False

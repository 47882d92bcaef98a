"""Claims whose owner is on another host, which is played by a changed record."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from parallel_nn.errors import InputError, JobError
from parallel_nn.storage import claims
from parallel_nn.storage.files import owning, publishing

SILENCE = 1.0


@pytest.fixture(autouse=True)
def quick_hearts(monkeypatch):
    monkeypatch.setattr(claims, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(claims, "SILENCE_SECONDS", SILENCE)
    monkeypatch.setattr(claims, "POLL_SECONDS", 0.01)


def change_owner(claim, **changes):
    record = claim.workspace / "owner"
    record.write_text(json.dumps(json.loads(record.read_text()) | changes))
    return record


def test_a_beating_owner_on_another_host_is_left_alone(tmp_path):
    with owning(tmp_path / "run.h5", overwrite=False) as claim:
        change_owner(claim, host="elsewhere", pid=2**22 + 1)
        with pytest.raises(InputError, match="on elsewhere"), owning(tmp_path / "run.h5", overwrite=True):
            pass
        assert claim.workspace.exists()


@pytest.mark.parametrize(("age", "least", "most"), [(0, 0.9, 10), (3600, 0.1, 0.9), (-3600, 0.9, 10)])
def test_a_silent_owner_is_waited_for_and_can_then_no_longer_publish(tmp_path, monkeypatch, age, least, most):
    monkeypatch.setattr(claims, "_beat", lambda *_: None)
    path, told = tmp_path / "run.h5", []
    with owning(path, overwrite=False) as silent:
        os.utime(change_owner(silent, host="elsewhere"), (time.time() - age,) * 2)
        began = time.monotonic()
        with owning(path, overwrite=False, tell=told.append):
            assert least < time.monotonic() - began < most
            with publishing(path) as temporary:
                temporary.write_text("the successor's")
            with pytest.raises(JobError, match="another job"), publishing(path, silent) as temporary:
                temporary.write_text("too late")
    assert bool(told) == (age <= 0)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["the successor's"]


def test_a_process_that_only_has_the_dead_owners_number_does_not_keep_its_claim(tmp_path):
    with owning(tmp_path / "run.h5", overwrite=False) as dead:
        change_owner(dead, started=-100.0)
        with owning(tmp_path / "run.h5", overwrite=False):
            assert not dead.workspace.exists()


def test_exactly_one_of_many_takes_over_from_a_dead_owner(tmp_path):
    together = threading.Barrier(6)

    def contend(path):
        together.wait(10)
        try:
            with owning(path, overwrite=False):
                together.wait(10)
                return True
        except InputError as error:
            together.wait(10)
            assert "another job" in str(error)
            return False

    with ThreadPoolExecutor(6) as pool:
        for trial in range(30):
            with owning(path := tmp_path / f"{trial}.h5", overwrite=False) as dead:
                change_owner(dead, started=-100.0)
                assert sum(pool.map(contend, [path] * 6)) == 1
    assert not list(tmp_path.iterdir())

import json

import pytest

from parallel_nn.cli.app import run_command


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in the test's folder: its JSON object, or with `status` its message."""
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        found = run_command([*map(str, words), "--json"])
        printed = capsys.readouterr()
        assert found == status, printed.err
        call.notes = printed.err
        return printed.err if status else json.loads(printed.out)

    return call

import json

import pytest

from tests.processes import run_cli


@pytest.fixture
def cli(tmp_path):
    """Run `parallel-nn` in the test's folder, with a timeout, and check its exit status."""
    return lambda *words, **options: run_cli(*words, cwd=tmp_path, **options)


@pytest.fixture
def cli_json(cli):
    """The one JSON object that a command prints."""
    return lambda *words, **options: json.loads(cli(*words, "--json", **options).stdout)

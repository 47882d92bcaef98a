"""Every example in the README and the manual works as written.

A page's `python` and `console` blocks run in order in one empty folder, the former in one interpreter. Its `sh` blocks
need outside data or a cluster, so their `parallel-nn` commands are only checked against the program's options.

The examples of version 0.1.0's manual are held to the same, except where today's page still begins with them.
"""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from parallel_nn.cli import app
from tests.processes import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/released/manual").glob("*.md"))
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    """(language, text, number of its first line) of a page's fenced blocks."""
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        indent, language, body = found.groups()
        if language in languages:
            yield language, re.sub(f"^{indent}", "", body, flags=re.MULTILINE), text.count("\n", 0, found.start(3)) + 1


def commands(body, prompt):
    lines = body.replace("\\\n", " ").splitlines()
    return [line.removeprefix(prompt) for line in lines if line.startswith(prompt)]


def script(page):
    """A program that runs a page's examples, and whose tracebacks give the page's own line numbers."""
    lines = ["import subprocess as _subprocess"]
    for language, body, first in blocks(page, "python", "console"):
        if language == "python":
            placed = "\n" * (first - 1) + body
            lines.append(f"exec(compile({placed!r}, {str(page)!r}, 'exec'))")
        else:
            assert commands(body, "$ "), f"{page.name}:{first}: a console block without a command"
            lines += [f"_subprocess.run({command!r}, shell=True, check=True)" for command in commands(body, "$ ")]
    return "\n".join(lines)


def with_blocks(*languages):
    def examples(page):
        return [(language, body) for language, body, _ in blocks(page, *languages)]

    today = {page.name: examples(page) for page in PAGES}
    pages = {page.name: page for page in PAGES if today[page.name]}
    for page in RELEASED:
        if (released := examples(page)) != today.get(page.name, [])[: len(released)]:
            pages[f"released-{page.name}"] = page
    return pytest.mark.parametrize("page", pages.values(), ids=pages)


@with_blocks("python", "console")
def test_a_pages_examples_run_in_order(page, tmp_path):
    program, folder = tmp_path / "examples.py", tmp_path / "empty"
    program.write_text(script(page), encoding="utf-8")
    folder.mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run([sys.executable, program], cwd=folder, env={"PATH": path, "MPLBACKEND": "agg"}, timeout=600)


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_no_example_escapes_by_its_fence(page):
    languages = {found[2] for found in FENCE.finditer(page.read_text(encoding="utf-8"))}
    assert not languages & {"", "py", "pycon", "python3", "bash", "shell"}


@with_blocks("sh")
def test_commands_that_need_outside_data_use_options_that_exist(page):
    for _, body, _ in blocks(page, "sh"):
        for line in commands(body, ""):
            if found := re.search(r"(?:^|\s)(?:parallel-nn|-m parallel_nn) ([a-z][^#|>&;]*)", line):
                words = [re.sub(r"^\$.*", "1", word) for word in shlex.split(found[1])]
                assert app._parser(words[0]).parse_args(words).command == words[0]

"""The type checker sees settings and kernels."""

import re
import sys

from tests.processes import ROOT, run

PROGRAM = """
import numpy as np

from parallel_nn import kernels
from parallel_nn.models.bayes.gaussians import Gaussians
from parallel_nn.models.elman.model import Elman
from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.linear.perceptron import Perceptron
from parallel_nn.models.model import Model
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.settings.linear import LinearSettings


def use(bayes: Gaussians, elman: Elman, hopfield: Hopfield, linear: Perceptron, haken: Synergetic, any_: Model) -> None:
    bayes.settings.shrinkge  # attr-defined
    elman.settings.hiden  # attr-defined
    hopfield.chosen.margn  # attr-defined
    linear.settings.patiense  # attr-defined
    haken.settings.rigde  # attr-defined
    any_.settings.sead  # attr-defined
    linear.settings.epochs + elman.settings.epochs + haken.settings.ridge + any_.settings.lanes
    LinearSettings[None]().epochs + 1  # operator
    key, numbers, out = kernels.random.key(0), np.zeros(1, np.int64), np.zeros((1, 1))
    kernels.random.uniforms(key, numbers, out)
    kernels.randon.uniforms(key, numbers, out)  # attr-defined
    kernels.random.uniformz(key, numbers, out)  # attr-defined
    kernels.random.uniforms(key, numbers)  # call-arg
    kernels.random.uniforms(key, out, out)  # arg-type
"""


def test_each_slip_fails_mypy_and_nothing_else_does(tmp_path):
    (program := tmp_path / "slips.py").write_text(PROGRAM)
    report = run([sys.executable, "-m", "mypy", program], cwd=ROOT, status=1, timeout=600).stdout
    found = {int(line): code for line, code in re.findall(r"slips.py:(\d+): error: .*\[([a-z-]+)\]", report)}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}

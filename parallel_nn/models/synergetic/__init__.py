"""Haken's synergetic computer."""

from parallel_nn.models.model import Problem
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.settings.synergetic import SynergeticSettings


def build(settings: SynergeticSettings[None], problem: Problem) -> Synergetic:
    return Synergetic(settings, problem)

"""Hopfield networks: six learning rules, three kinds of threshold, and recall."""

from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.model import Problem
from parallel_nn.settings.hopfield import HopfieldSettings


def build(settings: HopfieldSettings[None], problem: Problem) -> Hopfield:
    return Hopfield(settings, problem)

"""Models by name, imported only when they are used."""

from importlib import import_module

from parallel_nn.models.model import Model, Problem
from parallel_nn.settings.model import ModelSettings


def build(name: str, settings: ModelSettings, problem: Problem) -> Model:
    """An untrained model. Each package under `models/` has a `build(settings, problem)` that picks its class."""
    return import_module(f"parallel_nn.models.{name}").build(settings, problem)

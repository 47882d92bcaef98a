"""The models by name. Model NAME has its settings in `settings/NAME.py` and its mathematics in `models/NAME/`."""

from importlib import import_module

from parallel_nn.settings.model import ModelSettings

MODELS = {
    "elman": "An Elman recurrent network, for images, sequences and series.",
    "hopfield": "A Hopfield network, which stores patterns and restores them from noise.",
    "synergetic": "Haken's synergetic computer, which recognises by competing order parameters.",
    "linear": "A perceptron, least-squares or piecewise-linear classifier.",
    "bayes": "A Bayes classifier with Gaussian classes.",
}


def settings_class(model: str) -> type[ModelSettings]:
    return getattr(import_module(f"parallel_nn.settings.{model}"), f"{model.capitalize()}Settings")

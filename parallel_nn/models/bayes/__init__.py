"""The Bayes classifier with Gaussian classes.

Weights: "origin" and "units" (features,), "means" (classes, features), "priors" and "intercepts" (classes,); and
  shared: "coefficients" (features, classes);
  diagonal: "variances" (classes, features);
  per-class: "whitening" (classes, features, features), or in the Gram form (classes, patterns of the largest class,
  features) with "loads" (classes,). The means are measured from the origin.
"""

from parallel_nn.models.bayes.gaussians import Gaussians
from parallel_nn.models.model import Model, Problem
from parallel_nn.settings.bayes import BayesSettings


def build(settings: BayesSettings[None], problem: Problem) -> Model:
    return Gaussians(settings, problem)

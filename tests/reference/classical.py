"""Textbook forms of the linear rules and of the default Gaussian classes."""

import numpy as np


def online_perceptron(x, labels, classes, order, cascade=False):
    """The weights (classes, features + 1) after one pass in the given order, and their mean over the pass."""
    weights, total = np.zeros((2, classes, x.shape[1] + 1))
    for i in order:
        pattern = np.append(x[i], 1)
        for k in range(classes):
            target = 1 if labels[i] == k else -1
            if not (cascade and labels[i] < k) and target * (weights[k] @ pattern) <= 0:
                weights[k] += target * pattern
        total += weights
    return weights, total / len(order)


def first_positive(stages):
    """The class that a cascade gives each row of its stages' scores."""
    return np.array([next((k for k, score in enumerate(row) if score > 0), len(row)) for row in stages])


def default_gaussian_probabilities(x, labels, probes, covariance):
    """Bayes' rule with each continuous feature in its range, and a spherical prior worth a pattern a feature."""
    ranges = np.ptp(x, axis=0)
    x, probes, features = x / ranges, probes / ranges, x.shape[1]
    groups = [x[labels == k] for k in np.unique(labels)]
    scatters = [(group - group.mean(axis=0)).T @ (group - group.mean(axis=0)) for group in groups]
    prior = np.trace(sum(scatters)) / len(x) * np.eye(features)
    scores = []
    for group, scatter in zip(groups, scatters, strict=True):
        scatter, count = (sum(scatters), len(x)) if covariance == "shared" else (scatter, len(group))
        sigma = (scatter + prior) / (count + features)
        sigma = np.diag(np.diag(sigma)) if covariance == "diagonal" else sigma
        gaps = probes - group.mean(axis=0)
        distances = (gaps * np.linalg.solve(sigma, gaps.T).T).sum(axis=1)
        scores.append(np.log(len(group)) - np.linalg.slogdet(sigma)[1] / 2 - distances / 2)
    odds = np.exp(scores - np.max(scores, axis=0))
    return (odds / odds.sum(axis=0)).T

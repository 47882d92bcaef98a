"""Sums and rules of the linear and Bayes classifiers."""

"""What the linear and the Bayes classifiers have in common."""

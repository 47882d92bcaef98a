"""The scikit-learn estimators: they check arguments and call the jobs."""

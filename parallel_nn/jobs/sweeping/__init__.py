"""A search for good settings. A trial is one choice of settings, and a fit one training of it on one fold and seed.

In reading order: `space` and `defaults` list the trials, `folds` cuts the training data, `fits` trains and scores,
`halving` says which trials go on, `combining` tries an ensemble of the best, and `search` runs it all on the farm.
"""

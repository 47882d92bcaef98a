"""The analytical time of a training on any number of ranks, which `-n`, `study` and `plan` all use."""

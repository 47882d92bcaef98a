"""From patterns to what the first layer reads: steps, frames, scaling and augmenting."""

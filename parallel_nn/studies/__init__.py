"""Rank sweeps, their statistics and the cost model."""

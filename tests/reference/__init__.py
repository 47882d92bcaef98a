"""Naive float64 mathematics. Nothing here imports the package."""

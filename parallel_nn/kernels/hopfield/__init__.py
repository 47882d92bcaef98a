"""Hopfield networks on packed bits."""

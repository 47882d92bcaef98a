"""Vectors, the register tile, and the matrix product and functions that are built on them."""

"""Elman networks and associative memories on MPI ranks, with the same bits at any rank count."""

__version__ = "0.1.0"

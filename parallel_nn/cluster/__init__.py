"""Launching, the master and its slaves, reduction and failure. The only importer of mpi4py."""

"""The mathematics. It knows nothing of MPI or files."""

"""Arrays in NumPy, HDF5 and IDX files."""

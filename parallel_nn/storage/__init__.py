"""Run files, prepared data and study results. All HDF5 is written here."""

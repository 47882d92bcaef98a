"""Readers and pre-processing: files in, arrays out."""

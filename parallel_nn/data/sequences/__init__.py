"""Recordings, series and their windows."""

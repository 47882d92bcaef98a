"""Running a study: its design, its timed runs and the calibration of the cost model."""

"""From a study's measurements to its figures, and to a plan for a cluster."""

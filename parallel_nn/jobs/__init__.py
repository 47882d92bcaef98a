"""From settings to patterns to training to a run file. Both front doors call this."""

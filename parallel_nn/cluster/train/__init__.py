"""The training loop, and what the master decides between its steps."""

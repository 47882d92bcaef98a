"""The cores and the memory that this process may use, within any control group."""

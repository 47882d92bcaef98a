"""Messages between ranks, and the reduction of partial results."""

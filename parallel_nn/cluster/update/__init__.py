"""How a step's partial results become new weights on every rank. Each strategy states its own messages."""

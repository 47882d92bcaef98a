"""Starting ranks, joining them into a team, and ending them."""

"""The recurrent network's passes, losses and optimisers."""

"""Programs that each train or run an Elman network in their own way, and time it on request."""

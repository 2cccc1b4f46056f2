"""Training of the default detector's three networks."""

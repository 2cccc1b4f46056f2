"""Plans a search flight from the detector's POD curve, and writes its route."""

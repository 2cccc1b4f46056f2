"""The detector, the tracker, their training, and the bundled weights. Nothing here imports Beam."""

"""Measures a detector's probability of detection on real targets, and fits its curve. See docs/pod.md."""

"""Transforms that build a dataset and run tuning trials."""

"""Finds, parses, splits and stores training data."""

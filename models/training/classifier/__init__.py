"""Trains and tunes the published method's classifiers."""

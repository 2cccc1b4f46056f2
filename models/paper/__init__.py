"""Inference for the published method: its networks, model loader and detectors."""

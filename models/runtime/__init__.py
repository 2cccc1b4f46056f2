"""Inference engines for OpenVINO and Keras."""

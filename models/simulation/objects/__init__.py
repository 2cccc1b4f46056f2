"""Meshes and sprites of simulated objects."""

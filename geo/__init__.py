"""Geodesy, camera projection, pose calibration and drift."""

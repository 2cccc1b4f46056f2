"""The pipeline for live feeds."""

"""Builds, delivers and receives alerts."""

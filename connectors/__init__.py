"""Reads media, flight logs, files and buckets."""

"""Prepares a mission's data for the page and the reports."""

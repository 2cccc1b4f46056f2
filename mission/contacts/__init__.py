"""Turns tracks into contacts, and applies operators' decisions."""

"""Decides whether, and where, an image could have shown a swimmer."""

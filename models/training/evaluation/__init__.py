"""Evaluates trained models."""

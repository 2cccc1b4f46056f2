"""Tracks sightings from window to window, and decides which tracks are contacts."""

from .config import TrackerConfig
from .tracker import Tracker

__all__ = ["Tracker", "TrackerConfig"]

"""Poses from flight logs, with one module for each format."""

from ...geo.flight_log import FlightLog
from .loader import load_flight_log

__all__ = ["FlightLog", "load_flight_log"]

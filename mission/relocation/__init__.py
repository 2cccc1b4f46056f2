"""Applies other telemetry settings to feeds that are already scanned, without decoding them."""

"""Settings records. Each field is defined once, with its flag, range and help text."""

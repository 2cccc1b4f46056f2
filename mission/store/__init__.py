"""The mission's SQLite store."""

"""Records and settings, and their serialization. Nothing here does I/O."""

"""Video and photo files."""

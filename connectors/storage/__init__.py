"""Local files and object stores."""

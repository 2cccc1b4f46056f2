"""Search patterns, and the camera geometry and sun glint that they depend on."""

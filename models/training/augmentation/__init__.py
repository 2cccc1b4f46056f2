"""Geometric, photometric and copy-paste augmentation for the detector."""

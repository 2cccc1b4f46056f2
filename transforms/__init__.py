"""Beam transforms. The public ones, which `__init__.pyi` lists, are imported on first use."""

import lazy_loader

from . import coders as coders  # registers the coders of seaspot's own record types

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The operator's page. Importing this package is light: the web framework loads when a server starts."""

from ...schemas.settings.serve import ServeSettings
from .wsgi import run_server

__all__ = ["ServeSettings", "run_server"]

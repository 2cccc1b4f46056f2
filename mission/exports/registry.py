"""Runs the writer of an export format. A writer is imported on first use, because some load the video decoders."""

import contextlib
import pkgutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...connectors.storage.atomic import stage_path
from ...schemas.errors import InputError
from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from .formats import EXPORT_FORMATS, ExportFormat


class ExportError(InputError):
    """An export's format or destination is invalid, or its file cannot be written."""


def get_export_format(name: str) -> ExportFormat:
    """Raises ExportError if `name` is not a key of `EXPORT_FORMATS`."""
    if name not in EXPORT_FORMATS:
        raise ExportError(f"format {name!r} must be one of {', '.join(EXPORT_FORMATS)}")
    return EXPORT_FORMATS[name]


def write_export(store: Store, name: str, path: Path, settings: ExportSettings = ExportSettings()) -> list[str]:
    """Writes the format `name` to `path` atomically, replacing any file there. Returns warnings for the user."""
    writer = pkgutil.resolve_name(f"{__package__}.{get_export_format(name).writer}")
    with translate_write_errors(path), stage_path(path) as staged_path:
        return writer(store, staged_path, settings) or []


def render_export(store: Store, name: str, settings: ExportSettings = ExportSettings()) -> bytes:
    """Returns the content of a format that is a single file."""
    with tempfile.TemporaryDirectory() as temp_directory:
        write_export(store, name, path := Path(temp_directory, name), settings)
        return path.read_bytes()


@contextlib.contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Re-raises an OSError as an ExportError that names `path`."""
    try:
        yield
    except OSError as error:
        raise ExportError(f"{path}: it cannot be written: {error.strerror or error}") from error

"""The Jinja environment of the operator's page and the report."""

from pathlib import Path

import jinja2
from xstatic.pkg import leaflet

from ...geo.formatting import format_position, format_time
from ...mission.exports.contact_fields import format_drift
from ...schemas.incident import MAX_FIELD_LENGTH
from . import formatting
from .bundling import bundle_modules
from .contact_card import ImageKey

APP_DIRECTORY = Path(__file__).parents[1]
LEAFLET_DIRECTORY = Path(leaflet.BASE_DIR)


def _read_leaflet_file(name: str) -> str:
    return (LEAFLET_DIRECTORY / name).read_text(encoding="utf-8")


def _escape_css(text: str) -> str:
    """Returns the content of a CSS string. Every character is escaped, so none can end the string or the element."""
    return "".join(f"\\{ord(character):06x}" for character in text)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([APP_DIRECTORY / "templates", APP_DIRECTORY / "static"]),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.globals.update(
    bundle_modules=bundle_modules,
    read_leaflet_file=_read_leaflet_file,
    escape_css=_escape_css,
    max_incident_field_length=MAX_FIELD_LENGTH,
    formatting=formatting,
    ImageKey=ImageKey,
    format_drift=format_drift,
    format_position=format_position,
    format_time=format_time,
)

"""Writes the two files of an evaluation, of photos or of video."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from ...connectors.storage.atomic import write_atomically

FORMAT_VERSION = 1
HTML_FILE, JSON_FILE = "evaluation.html", "evaluation.json"


def write_evaluation_files(
    output_directory: Path,
    document: dict[str, Any],
    template_name: str,
    filters: Mapping[str, Callable[..., Any]],
    context: Mapping[str, Any],
) -> Path:
    """Writes `document` as JSON, and the template with `filters` and `context` as the page. Returns the page's path."""
    with write_atomically(output_directory / JSON_FILE) as file:
        json.dump({"format_version": FORMAT_VERSION} | document, file, indent=1)
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.filters |= filters
    page = templates.get_template(template_name).render(context)
    with write_atomically(output_directory / HTML_FILE) as file:
        file.write(page)
    return output_directory / HTML_FILE

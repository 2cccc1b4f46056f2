"""Writes contacts as CSV for spreadsheets."""

import csv
from pathlib import Path

from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from .contact_fields import build_contact_fields, read_exported_contacts


def write_csv(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes a header and a row for each contact."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # without the BOM, Excel misreads the degree sign
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(build_contact_fields(None, settings.notation))
        for contact in read_exported_contacts(store, settings):
            writer.writerow(map(_escape_formula, build_contact_fields(contact, settings.notation).values()))


def _escape_formula(cell: object) -> object:
    """Prefixes text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell

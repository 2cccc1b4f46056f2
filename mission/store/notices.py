"""The `notes` table: notices that did not stop the search."""

from ...schemas.events import Notice, TelemetryNotice
from .connection import Store


def save_notice(store: Store, notice: Notice) -> None:
    row = notice.source, notice.note, notice.is_urgent, isinstance(notice, TelemetryNotice)
    store.execute("INSERT OR IGNORE INTO notes (source, note, is_urgent, is_telemetry) VALUES (?, ?, ?, ?)", row)


def read_notices(store: Store) -> list[Notice]:
    """Returns the notices, oldest first."""
    rows = store.execute("SELECT source, note, is_urgent FROM notes ORDER BY rowid")
    return [Notice(source, note, bool(is_urgent)) for source, note, is_urgent in rows]

"""The `pending_scans` table: each scan that the home page started and that has not finished, so that it can resume."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from ...schemas.pose import TelemetrySettings
from ...schemas.settings.fields import encode_settings
from .connection import Store


class PendingScan(NamedTuple):
    id: int
    path: Path
    telemetry: TelemetrySettings


def save_pending_scan(store: Store, path: Path, telemetry: TelemetrySettings) -> None:
    """Stores the scan of `path`, or replaces its settings."""
    with store:
        query = "INSERT INTO pending_scans (path, settings) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET settings = ?2"
        store.execute(query, (os.fsencode(path), encode_settings(telemetry)))


def delete_pending_scan(store: Store, path: Path) -> None:
    with store:
        store.execute("DELETE FROM pending_scans WHERE path = ?", (os.fsencode(path),))


def read_pending_scans(store: Store) -> list[PendingScan]:
    """Returns the scans, oldest first."""
    return [
        PendingScan(scan_id, Path(os.fsdecode(path)), TelemetrySettings(**json.loads(settings)))
        for scan_id, path, settings in store.execute("SELECT id, path, settings FROM pending_scans ORDER BY id")
    ]

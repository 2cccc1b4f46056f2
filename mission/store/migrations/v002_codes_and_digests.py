"""Replaces stored sentences with reason codes and `repr` with JSON, and adds content digests."""

import ast
import json
import sqlite3
from datetime import timedelta, timezone
from typing import Any

import msgspec

from ....schemas.v1_reasons import parse_v1_interval, parse_v1_reason, upgrade_v1_window

SCHEMA_CHANGES = """
ALTER TABLE files ADD COLUMN position INTEGER NOT NULL DEFAULT 0;  -- in its feed; copies of a file share one
ALTER TABLE files ADD COLUMN digest TEXT;  -- of its content; NULL until the file has been read
UPDATE files SET position = ordered.position FROM (
    SELECT feed, path, row_number() OVER (PARTITION BY feed ORDER BY min(rowid)) - 1 AS position
    FROM files GROUP BY feed, path
) AS ordered WHERE (files.feed, files.path) = (ordered.feed, ordered.path);
UPDATE files SET position = windows.sequence FROM windows
WHERE (files.feed, files.source) = (windows.feed, windows.source) AND is_photo;

CREATE TABLE feed_plans (  -- each recorded feed whose scan has started
    feed TEXT PRIMARY KEY,
    duration_s REAL NOT NULL,  -- 0 for photos
    track_offset INTEGER NOT NULL  -- its highest track number when the latest scan of it started
);
CREATE TABLE track_aliases (  -- the stored track that a track of the feed's latest scan continues
    feed TEXT, track INTEGER, stored_track INTEGER NOT NULL,
    PRIMARY KEY (feed, track), UNIQUE (feed, stored_track)
);

ALTER TABLE skipped RENAME TO v1_skipped;
CREATE TABLE skipped (
    source TEXT NOT NULL, reason TEXT NOT NULL, code TEXT NOT NULL, start_s REAL, end_s REAL,
    file_key TEXT NOT NULL DEFAULT ''  -- identifies the file; '' if there is none, 'unknown' from version 1
);
CREATE UNIQUE INDEX skipped_key ON skipped (source, reason, file_key, coalesce(start_s, -1));
"""
V1_DEFAULTS = {"fps": 6.0, "sensitivity": "normal", "preset": "default", "launch_height": 0.0}
V1_UNCOMPARED = ("device", "min_score")


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(SCHEMA_CHANGES)
    for source, reason in store.execute("SELECT source, reason FROM v1_skipped ORDER BY rowid").fetchall():
        row = source, reason, parse_v1_reason(reason)[0], *parse_v1_interval(reason)
        store.execute("INSERT INTO skipped VALUES (?, ?, ?, ?, ?, 'unknown')", row)
    store.execute("DROP TABLE v1_skipped")
    store.create_function("get_reason_code", 1, lambda sentence: parse_v1_reason(sentence)[0].value)
    store.create_function("upgrade_window", 1, _upgrade_window_record)
    store.create_function("convert_settings", 1, convert_settings)
    store.executescript(
        """UPDATE windows SET unsearched = get_reason_code(unsearched), record = upgrade_window(record)
           WHERE unsearched IS NOT NULL;
           UPDATE feeds SET settings = convert_settings(settings) WHERE settings != 'live';"""
    )


def convert_settings(text: str) -> str:
    """Parses the `repr` of a tuple of settings, without evaluating it. Unparsable text equals no other settings."""
    try:
        calls = ast.parse(text, mode="eval").body.elts  # pyright: ignore[reportAttributeAccessIssue]
        values = {keyword.arg: _parse_value(keyword.value) for call in calls for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, AttributeError):
        values = {"unparsed": text}
    changed = {
        name: value for name, value in values.items() if value != V1_DEFAULTS.get(name) and name not in V1_UNCOMPARED
    }
    return json.dumps(changed, sort_keys=True, separators=(",", ":"))


def _parse_value(node: ast.expr) -> Any:
    match node:
        case ast.Name("inf"):
            return "all"
        case ast.Attribute(attr="utc"):
            return "UTC"
        case ast.Call(ast.Attribute(attr="timezone"), [ast.Call(keywords=keywords), *_]):
            return str(timezone(timedelta(**{str(part.arg): ast.literal_eval(part.value) for part in keywords})))
        case ast.Call(args=[argument]) | ast.Call(keywords=[ast.keyword(value=argument)]):  # Path, ZoneInfo
            return ast.literal_eval(argument)
    return ast.literal_eval(node)


def _upgrade_window_record(record: bytes) -> bytes:
    return msgspec.msgpack.encode(upgrade_v1_window(msgspec.msgpack.decode(record)))

"""The SQL of the decision log. Entries are only appended: triggers reject an UPDATE or a DELETE."""

import time

from ...schemas.contact import Status, TrackKey
from ...schemas.decision import Action, Decision, Operator, Review
from ...schemas.detection import Kind
from .connection import Store

_SELECT = """SELECT d.id, decided_at, operator_id, operator_name, action, contact_id, d.feed, d.track,
                    d.status, d.note, overrules_id, undoes_id, d.kind, joined_id, d.sequence, batch_id
             FROM decisions d"""
_IS_NOT_UNDONE = "NOT EXISTS (SELECT 1 FROM decisions WHERE undoes_id = d.id)"


def append_decision(
    store: Store,
    operator: Operator,
    request_id: str | None,
    action: Action,
    contact_id: int,
    track_key: TrackKey,
    *,
    status: Status | None = None,
    note: str | None = None,
    overrules_id: int | None = None,
    undoes_id: int | None = None,
    kind: Kind | None = None,
    joined_id: int | None = None,
    sequence: int | None = None,
    batch_id: int | None = None,
) -> Decision:
    header = time.time(), *operator, request_id, action, contact_id, *track_key
    cursor = store.execute(
        """INSERT INTO decisions (decided_at, operator_id, operator_name, request_id, action, contact_id, feed, track,
                                  status, note, overrules_id, undoes_id, kind, joined_id, sequence, batch_id)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (*header, status, note, overrules_id, undoes_id, kind, joined_id, sequence, batch_id),
    )
    return _select_decisions(store, "WHERE d.id = ?", cursor.lastrowid)[0]


def read_decisions(store: Store) -> list[Decision]:
    """Returns the whole log, oldest first."""
    return _select_decisions(store, "ORDER BY d.id")


def read_review(store: Store, contact_id: int) -> Review:
    clauses = "JOIN tracks USING (feed, track) WHERE contact = ? ORDER BY d.id"
    return Review(tuple(_select_decisions(store, clauses, contact_id)))


def find_request(store: Store, operator: Operator, request_id: str | None) -> Decision | None:
    """Returns the entry that an earlier attempt of the same request wrote."""
    clauses = "WHERE operator_id = ? AND request_id = ?"
    return next(iter(_select_decisions(store, clauses, operator.id, request_id)), None)


def find_undoable(store: Store, operator_id: str) -> Decision | None:
    """Returns the operator's newest status, kind or join that has not been undone."""
    clauses = f"""WHERE operator_id = ? AND coalesce(d.status, d.kind, joined_id) IS NOT NULL AND undoes_id IS NULL
                  AND {_IS_NOT_UNDONE} ORDER BY d.id DESC LIMIT 1"""
    return next(iter(_select_decisions(store, clauses, operator_id)), None)


def read_batch(store: Store, decision: Decision) -> list[Decision]:
    """Returns the entries of the bulk decision that `decision` is part of, oldest first, or else `decision` alone."""
    return _select_decisions(store, "WHERE batch_id = ? ORDER BY d.id", decision.batch_id) or [decision]


def read_next_decision_id(store: Store) -> int:
    return store.execute("SELECT coalesce(max(id), 0) + 1 FROM decisions").fetchone()[0]


def read_fixed_mark_decisions(store: Store) -> list[Decision]:
    """Returns the marks of fixed objects that have not been undone. A later status may have replaced one."""
    return _select_decisions(store, f"WHERE action = '{Action.MARK_FIXED}' AND {_IS_NOT_UNDONE} ORDER BY d.id")


def read_overruling_decisions(store: Store) -> list[Decision]:
    return _select_decisions(store, f"WHERE overrules_id IS NOT NULL AND {_IS_NOT_UNDONE} ORDER BY overrules_id")


def _select_decisions(store: Store, clauses: str, *parameters: object) -> list[Decision]:
    rows = store.execute(f"{_SELECT} {clauses}", parameters)
    return [
        Decision(id_, decided_at, Operator(operator_id, name), Action(action), contact_id, (feed, track), *values)
        for id_, decided_at, operator_id, name, action, contact_id, feed, track, *values in rows
    ]

"""The report's log of who decided what, and when."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ...geo.formatting import format_position
from ...mission.store.connection import Store
from ...mission.store.decisions import read_decisions
from ...mission.store.zones import read_ignore_zones
from ...schemas.decision import Action, Decision
from ...schemas.position import Notation
from ...schemas.zone import IgnoreZone
from .formatting import describe_action


class LogEntry(NamedTuple):
    decided_at: datetime | None  # None for a decision that predates the log
    operator_name: str
    subject: str  # such as "contact 4" or "zone 1"
    text: str
    is_undone: bool = False


def read_decision_log(store: Store, notation: Notation) -> list[LogEntry]:
    """Returns the decisions and the changes to ignore zones, oldest first. A bulk decision is one entry."""
    decisions = {decision.id: decision for decision in read_decisions(store)}
    undone_ids = {decision.undoes_id for decision in decisions.values()}

    def get_group_key(decision: Decision) -> tuple[int, str, bool]:
        undone = decisions.get(decision.undoes_id or 0)
        batch_id = decision.batch_id or (undone and undone.batch_id) or decision.id
        return batch_id, _describe_entry(decision, decisions), decision.id in undone_ids

    entries = []
    for (_, text, is_undone), group in itertools.groupby(decisions.values(), get_group_key):
        first, *others = group
        subject = _format_contact_ids(sorted({decision.contact_id for decision in (first, *others)}))
        entries.append(LogEntry(_to_datetime(first.decided_at), first.operator.name, subject, text, is_undone))
    for zone in read_ignore_zones(store, include_removed=True):
        entries += _iter_zone_entries(zone, notation)
    return sorted(entries, key=lambda entry: entry.decided_at.timestamp() if entry.decided_at else 0)


def _describe_entry(decision: Decision, decisions: dict[int, Decision]) -> str:
    if undone := decisions.get(decision.undoes_id or 0):
        return f"undid “{describe_action(undone)}”"
    text = describe_action(decision)
    if decision.action is Action.PROMOTE:
        text += ", from Possible"
    if overruled := decisions.get(decision.overrules_id or 0):
        text += f", overruling {overruled.operator.name}"
    if decision.note:
        return f"{text}: {decision.note}"
    return "note cleared" if decision.action is Action.SET_NOTE else text


def _iter_zone_entries(zone: IgnoreZone, notation: Notation) -> Iterator[LogEntry]:
    subject = f"zone {zone.id}"
    location = (
        f"with a corner at {format_position(*zone.ring[0], notation)}"
        if zone.ring
        else f"on the picture of {zone.feed}"
    )
    yield LogEntry(_to_datetime(zone.created_at), zone.operator_name, subject, f"ignore zone drawn {location}")
    if zone.removed_at is not None:
        yield LogEntry(_to_datetime(zone.removed_at), zone.removed_by or "not recorded", subject, "ignore zone removed")


def _format_contact_ids(contact_ids: Sequence[int]) -> str:
    """Returns text such as "contact 4" or "contacts 1–3, 7". `contact_ids` must be ascending."""
    groups = itertools.groupby(enumerate(contact_ids), lambda pair: pair[1] - pair[0])
    runs = [[contact_id for _, contact_id in group] for _, group in groups]
    ranges = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"contact{'s' * (len(contact_ids) > 1)} {ranges}"


def _to_datetime(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)

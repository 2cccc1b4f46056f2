"""Entries of a mission's decision log, and the review state that derives from them."""

import itertools
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .contact import RESCUE_STAGES, Status, TrackKey, get_verdict
from .detection import Kind


class Operator(NamedTuple):
    id: str  # identifies one browser window or program; "" in decisions that predate the log
    name: str  # a person's or a device's, for display


PROGRAM_OPERATOR = Operator("program", "a program")
SEARCH_OPERATOR = Operator("search", "seaspot")


class Action(StrEnum):
    """The values are stored."""

    SET_STATUS = "status"
    SET_NOTE = "note"
    PROMOTE = "promote"  # created a contact from a tentative track
    ADD = "add"  # added a contact manually
    SPLIT = "split"
    UNDO = "undo"
    JOIN = "join"
    SET_KIND = "kind"
    MARK_FIXED = "fixed"  # dismissed a contact as a fixed object
    DETECT_CHANGE = "change"  # the search reopened a fixed object's track, because it changed


@dataclass(frozen=True)
class Decision:
    """One log entry. It applies to a track, so it follows that track when contacts are split."""

    id: int  # increases with time
    decided_at: float | None  # Unix time; None in decisions that predate the log
    operator: Operator
    action: Action
    contact_id: int  # of the contact that held the track when the entry was written
    track_key: TrackKey
    status: Status | None  # the status that it sets, if any
    note: str | None  # the whole note that it sets, if any
    overrules_id: int | None  # another operator's decision that it deliberately replaces
    undoes_id: int | None
    kind: Kind | None = None  # the kind that it sets, if any
    joined_id: int | None = None  # the contact that it joined to `contact_id`
    sequence: int | None = None  # the window that shows a fixed object as it was marked
    batch_id: int | None = None  # of the first entry of the bulk decision that it is part of


@dataclass(frozen=True)
class Review:
    """The log entries of one contact's tracks, oldest first."""

    decisions: tuple[Decision, ...]

    @property
    def decisions_in_force(self) -> list[Decision]:
        """The entries that change something and have not been undone, newest first."""
        undone_ids = {decision.undoes_id for decision in self.decisions}
        return [
            decision
            for decision in reversed(self.decisions)
            if decision.id not in undone_ids and (decision.action is not Action.UNDO or decision.status)
        ]

    @property
    def status_decisions(self) -> list[Decision]:
        """The entries that set a status and have not been undone, newest first."""
        return [decision for decision in self.decisions_in_force if decision.status]

    @property
    def current_decision(self) -> Decision | None:
        return next(iter(self.status_decisions), None)

    @property
    def status(self) -> Status:
        return (self.current_decision and self.current_decision.status) or "unreviewed"

    @property
    def note(self) -> str:
        return next((decision.note for decision in self.decisions_in_force if decision.note is not None), "")

    @property
    def kind(self) -> Kind | None:
        """The corrected kind, if there is one."""
        return next((decision.kind for decision in self.decisions_in_force if decision.kind), None)

    @property
    def joined_ids(self) -> tuple[int, ...]:
        return tuple(sorted({decision.joined_id for decision in self.decisions_in_force if decision.joined_id}))

    @property
    def fixed_mark(self) -> Decision | None:
        """The entry that marked the contact as a fixed object, unless its status has changed since."""
        dismissals = itertools.takewhile(lambda decision: decision.status == "dismissed", self.status_decisions)
        return next((decision for decision in dismissals if decision.action is Action.MARK_FIXED), None)

    def find_conflict(self, operator: Operator, status: Status) -> Decision | None:
        """Returns the newest decision by another operator that setting `status` would overrule."""
        contradicted = itertools.takewhile(lambda decision: _contradicts(status, decision), self.status_decisions)
        verdict = get_verdict(self.status)
        agreeing = itertools.takewhile(lambda decision: _get_verdict(decision) == verdict, contradicted)
        return next((decision for decision in agreeing if decision.operator.id != operator.id), None)

    def find_overruled(self, decision: Decision) -> list[Decision]:
        """Returns the decisions that `decision` overruled, newest first. Several operators may have agreed."""
        earlier = [other for other in self.status_decisions if other.id <= (decision.overrules_id or 0)]
        agreeing = itertools.takewhile(
            lambda other: _get_verdict(other) == _get_verdict(earlier[0]) and _contradicts(decision.status, other),
            earlier,
        )
        return [other for other in agreeing if other.operator.id != decision.operator.id]


def _get_verdict(decision: Decision) -> Status | None:
    return decision.status and get_verdict(decision.status)


def _contradicts(status: Status | None, earlier: Decision) -> bool:
    """Whether `status` goes against an `earlier` decision. The next stage of a rescue does not."""
    if status in RESCUE_STAGES and earlier.status in RESCUE_STAGES:
        return RESCUE_STAGES.index(status) < RESCUE_STAGES.index(earlier.status)
    return earlier.status not in (status, "unreviewed")

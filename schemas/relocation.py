"""The result of applying other telemetry settings to a mission."""

from dataclasses import dataclass, field

from .events import Notice


@dataclass
class Relocation:
    feeds: list[str] = field(default_factory=list)  # that were relocated
    # Of those, each whose stored poses were adjusted, with the reason why its flight log could not be read again.
    without_log: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # each feed that is unchanged, with the reason
    changed_contacts: list[int] = field(default_factory=list)  # the ids of those whose position, drift or size changed
    split_contacts: dict[int, list[int]] = field(default_factory=dict)  # the ids of new contacts, by their earlier id
    notes: list[Notice] = field(default_factory=list)  # about the relocated feeds' telemetry

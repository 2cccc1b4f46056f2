"""Beam's state and event-time timers, in this process's memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.transforms.userstate import BagStateSpec, TimerSpec, UserStateContext
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import Timestamp


class MemoryState(UserStateContext):
    """One step's state and timers. Values are not encoded, and a cleared cell takes no memory."""

    def __init__(self) -> None:
        self.cells: dict[tuple[str, Any], list[Any]] = {}
        self.timers: dict[tuple[TimerSpec, Any], Timestamp] = {}

    def get_state(self, state_spec: Any, key: Any, window: Any) -> Any:
        return _Cell(self.cells, (state_spec.name, key), isinstance(state_spec, BagStateSpec))

    def get_timer(self, timer_spec: TimerSpec, key: Any, window: Any, timestamp: Any, pane: Any) -> Any:
        if timer_spec.time_domain != beam.TimeDomain.WATERMARK:
            raise NotImplementedError(f"{timer_spec.name}: only event-time timers run here")
        return _Timer(self.timers, (timer_spec, key))

    def pop_due_timers(self, watermark: Timestamp) -> Iterator[tuple[Any, ...]]:
        """Yields the arguments of `DoFnRunner.process_user_timer` for each timer that is due, earliest first."""
        while self.timers and self.timers[first := min(self.timers, key=self.timers.__getitem__)] <= watermark:
            yield *first, GlobalWindow(), self.timers.pop(first), None, ""


@dataclass
class _Cell:
    """A bag, or a single value."""

    cells: dict[Any, list[Any]]
    key: tuple[str, Any]
    is_bag: bool

    def read(self) -> Any:
        values = self.cells.get(self.key, ())
        return list(values) if self.is_bag else next(iter(values), None)

    def write(self, value: Any) -> None:
        self.cells[self.key] = [value]

    def add(self, value: Any) -> None:
        self.cells.setdefault(self.key, []).append(value)

    def clear(self) -> None:
        self.cells.pop(self.key, None)


@dataclass
class _Timer:
    timers: dict[Any, Timestamp]
    key: tuple[TimerSpec, Any]

    def set(self, timestamp: Timestamp) -> None:
        self.timers[self.key] = Timestamp.of(timestamp)

    def clear(self) -> None:
        self.timers.pop(self.key, None)

"""Output of the live commands. A dedicated thread writes it, so a paused terminal does not block the search."""

import contextlib
import logging
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from ...schemas.contact import Contact
from ...schemas.events import InputSkipped, Notice
from ...schemas.health import FeedHealth
from ..views import formatting
from .escaping import DIAGNOSTIC_PREFIX, escape_controls
from .log_output import encode_log_line, is_json_format, is_level_enabled

STDOUT_FD, STDERR_FD = 1, 2
MAX_QUEUED_LINES = 10_000  # older lines are dropped; the mission has their important content
STATUS_LOG_INTERVAL_S = 30.0  # between status lines when stderr is not a terminal
STATUS_ROTATION_S = 3.0  # how long each feed comes first in a status line that is wider than the terminal
FLUSH_TIMEOUT_S = 3.0
_GRID_LABELS = (("top", "middle", "bottom"), ("left", "centre", "right"))


class Terminal:
    """Writes results to standard output and everything else to standard error, without blocking the caller."""

    def __init__(self) -> None:
        self._lines: deque[tuple[int, str]] = deque(maxlen=MAX_QUEUED_LINES)
        self._status, self._status_logged_at = "", time.monotonic()
        self._is_tty = os.isatty(STDERR_FD) and not is_json_format()
        self._has_output, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._write_queued_lines, name="terminal", daemon=True)
        self._thread.start()

    def notify(self, event: Contact | FeedHealth | Notice | InputSkipped) -> None:
        """Queues one timestamped line for `event`."""
        timestamp = "" if is_json_format() else time.strftime("%H:%M:%S ")
        match event:
            case Contact():
                fields: dict[str, Any] = {
                    "event": "contact",
                    "feed": event.feed,
                    "contact": event.id,
                    "kind": event.kind,
                }
                self.write_line(timestamp + _format_contact(event), is_result=True, ring_bell=True, **fields)
            case FeedHealth(feed, state, _, detail):
                is_alert = state in ("silent", "blind")
                line = f"{timestamp}ALERT {feed} is {state}" if is_alert else f"{timestamp}{feed}: {state}"
                level = logging.ERROR if is_alert else logging.WARNING if detail else logging.INFO
                fields = {"event": "feed_state", "feed": feed, "state": state}
                self.write_line(line + ": " * bool(detail) + detail, ring_bell=is_alert, level=level, **fields)
            case Notice(source, text) | InputSkipped(source, text):
                name = "notice" if isinstance(event, Notice) else "gap"
                self.write_line(f"{timestamp}{source}: {text}", level=logging.WARNING, event=name, source=source)

    def log(self, message: str, level: int = logging.WARNING, **fields: Any) -> None:
        """Queues what `print_log_line` would print."""
        if is_json_format():
            self.write_line(message, level=level, **fields)
        else:
            for line in (DIAGNOSTIC_PREFIX + message, *fields.get("traceback", "").splitlines()):
                self.write_line(line, level=level)

    def show_status(self, feeds: Sequence[FeedHealth]) -> None:
        """Updates the status line."""
        parts = [escape_controls(_format_feed_status(health)) for health in feeds]
        if self._is_tty and len(" | ".join(parts)) >= shutil.get_terminal_size().columns:
            first_index = int(time.monotonic() / STATUS_ROTATION_S) % len(parts)
            parts = parts[first_index:] + parts[:first_index]
        self._status = " | ".join(parts)
        if not self._is_tty and feeds and time.monotonic() - self._status_logged_at > STATUS_LOG_INTERVAL_S:
            self._status_logged_at = time.monotonic()
            self.write_line(self._status, event="status")
        self._has_output.set()

    def write_line(
        self, line: str, is_result: bool = False, ring_bell: bool = False, level: int = logging.INFO, **fields: Any
    ) -> None:
        """Queues `line`, with its control characters escaped. Only JSON shows `level` and `fields`."""
        if not (is_result or is_level_enabled(level)):
            return
        descriptor = STDOUT_FD if is_result else STDERR_FD
        if is_json_format():
            line = encode_log_line(level, line, **fields)
        else:
            line = escape_controls(line) + "\a" * (ring_bell and os.isatty(descriptor))
        self._lines.append((descriptor, line + "\n"))
        self._has_output.set()

    def close(self) -> None:
        """Flushes the queued lines, waiting at most FLUSH_TIMEOUT_S."""
        self._status, self._is_closed = "", True
        self._has_output.set()
        self._thread.join(FLUSH_TIMEOUT_S)

    def _write_queued_lines(self) -> None:
        drawn_status = ""
        while self._has_output.wait():
            self._has_output.clear()
            is_last = self._is_closed
            _write_to_descriptor(STDERR_FD, f"\r{' ' * len(drawn_status)}\r" if drawn_status else "")
            while self._lines:
                _write_to_descriptor(*self._lines.popleft())
            if is_last:
                return
            drawn_status = self._status[: shutil.get_terminal_size().columns - 1] if self._is_tty else ""
            _write_to_descriptor(STDERR_FD, drawn_status)


def _write_to_descriptor(descriptor: int, text: str) -> None:
    # Not through sys.stdout: a thread that blocks while holding its lock would prevent the process from exiting.
    with contextlib.suppress(OSError), open(descriptor, "w", closefd=False, errors="replace") as file:
        file.write(text)


def _format_contact(contact: Contact) -> str:
    evidence = contact.evidence
    x, y = evidence.detection.box.center
    fractions = y / evidence.height, x / evidence.width
    grid_cell = " ".join(
        labels[min(max(int(3 * fraction), 0), 2)] for labels, fraction in zip(_GRID_LABELS, fractions, strict=True)
    )
    position = formatting.format_fix(contact.fix) if contact.fix else "no position"
    source_time = formatting.format_source_time(evidence)
    image_location = (
        f"{grid_cell.replace('middle centre', 'centre')} of the picture ({x:.0f}, {y:.0f}) at {source_time}"
    )
    return f"CONTACT {contact.id} {contact.kind} {formatting.format_score(contact)}, {position}, {image_location}"


def _format_feed_status(health: FeedHealth) -> str:
    state = health.state if health.state == "live" else health.state.upper()
    counts = f"{health.frames_analysed}/{health.frames_read} frames, {health.frames_dropped} dropped"
    contacts = formatting.format_count(health.contacts, "contact")
    return f"{health.feed} {state} {counts}, lag {health.lag_s:.1f} s, {contacts}"

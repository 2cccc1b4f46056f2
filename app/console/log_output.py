"""Shows log records on the terminal, as text or as JSON lines."""

import contextlib
import json
import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, TextIO

from ...schemas.settings.service import LogSettings
from ...streaming.address import redact_credentials
from .escaping import DIAGNOSTIC_PREFIX

LIBRARY_LOGGER_NAME = "seaspot"

_active_settings = [LogSettings()]  # a stack, whose last item applies


def is_json_format() -> bool:
    return _active_settings[-1].log_format == "json"


def is_level_enabled(level: int) -> bool:
    return level >= logging.getLevelNamesMapping()[_active_settings[-1].log_level.upper()]


def encode_log_line(level: int, message: str, **fields: Any) -> str:
    """Returns one line of JSON, in ASCII."""
    time_text = datetime.now(UTC).isoformat(timespec="milliseconds")
    level_name = logging.getLevelName(level).lower()
    return json.dumps({"time": time_text, "level": level_name, "message": message} | fields)


def print_log_line(message: str, level: int = logging.WARNING, **fields: Any) -> None:
    """Prints "seaspot: MESSAGE" on standard error, or the message and `fields` as JSON."""
    if not is_level_enabled(level):
        return
    with contextlib.suppress(OSError):  # a closed pipe must not fail the code that logs
        if isinstance(sys.stderr, _JsonLineStream):
            sys.stderr.write_record(level, message, **fields)
        else:
            print(DIAGNOSTIC_PREFIX + message, file=sys.stderr)
            sys.stderr.write(fields.get("traceback", ""))


class _JsonLineStream:
    """A text stream that writes each line as a JSON record, such as the lines that libraries print."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._partial_line = stream, ""

    def write(self, text: str) -> int:
        *lines, self._partial_line = (self._partial_line + text).split("\n")
        for line in filter(None, lines):
            self.write_record(logging.WARNING, redact_urls(line.removeprefix(DIAGNOSTIC_PREFIX)))
        return len(text)

    def write_record(self, level: int, message: str, **fields: Any) -> None:
        self._stream.write(encode_log_line(level, message, **fields) + "\n")

    def isatty(self) -> bool:
        return False  # disables progress bars

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def redact_urls(text: str) -> str:
    """Removes the login and query from each URL in `text`, and the path from a webhook's."""
    return re.sub(r"\b[\w+]+://\S+", lambda match: redact_credentials(match[0]), text)


class _RecordHandler(logging.Handler):
    def __init__(self, level: int, log: Callable[..., None]) -> None:
        super().__init__(level)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        message, fields = record.getMessage(), {"logger": record.name}
        if record.exc_info and record.exc_info[1]:
            fields["traceback"] = redact_urls("".join(traceback.format_exception(record.exc_info[1])))
        is_own = record.name.partition(".")[0] == LIBRARY_LOGGER_NAME
        self._log(message if is_own else redact_urls(message), record.levelno, **fields)


@contextlib.contextmanager
def configure_logging(settings: LogSettings) -> Iterator[None]:
    """Applies `settings` to everything that the command logs.

    Other libraries log only warnings and errors at any level, as their debug messages hold URLs and headers.
    """
    with contextlib.ExitStack() as stack:
        _active_settings.append(settings)
        stack.callback(_active_settings.pop)
        if settings.log_level == "debug":
            logger = logging.getLogger(LIBRARY_LOGGER_NAME)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.DEBUG)
        if is_json_format():
            stream: Any = _JsonLineStream(sys.stderr)
            stack.enter_context(contextlib.redirect_stderr(stream))
        if is_json_format() or not logging.getLogger().handlers:  # Beam would add one that prints whole URLs
            logging.getLogger().addHandler(handler := _RecordHandler(logging.WARNING, print_log_line))
            stack.callback(logging.getLogger().removeHandler, handler)
        stack.enter_context(show_library_warnings())
        yield


@contextlib.contextmanager
def show_library_warnings(log: Callable[..., None] = print_log_line) -> Iterator[None]:
    """Passes the library's warnings and errors to `log`, and at the debug level its other records too.

    A nested call replaces the outer one until it exits.
    """
    logger = logging.getLogger(LIBRARY_LOGGER_NAME)
    previous = logger.handlers, logger.propagate
    level = logging.DEBUG if is_level_enabled(logging.DEBUG) else logging.WARNING
    # Beam installs a handler on the root logger, which would print each record a second time.
    logger.handlers, logger.propagate = [_RecordHandler(level, log)], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = previous

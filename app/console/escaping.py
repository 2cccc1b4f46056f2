"""Escapes control characters in terminal output, as file names and remote feeds' names may hold any."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

DIAGNOSTIC_PREFIX = "seaspot: "
# C0 except tab, DEL, C1, line and paragraph separators, bidirectional overrides, and bytes that were not UTF-8.
_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(line: str) -> str:
    """Returns `line` with each control character, line feeds included, as a backslash escape."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), line)


class EscapingStream:
    """A text stream that escapes every control character except line feeds. In a diagnostic it escapes those too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # A progress bar starts each redraw with a carriage return.
        body = text.removeprefix("\r")
        lines = [body] if body.startswith(DIAGNOSTIC_PREFIX) else body.split("\n")
        self._stream.write(text[: len(text) - len(body)] + "\n".join(map(escape_controls, lines)))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def escape_output() -> Iterator[None]:
    """Replaces `sys.stdout` and `sys.stderr` with escaping streams."""
    output: Any = EscapingStream(sys.stdout)
    errors: Any = EscapingStream(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        yield

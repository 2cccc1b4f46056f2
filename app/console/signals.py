"""Graceful shutdown of the live commands, on Ctrl+C, SIGTERM or SIGHUP."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

import wakepy

from .log_output import show_library_warnings
from .terminal import STDERR_FD, Terminal


@contextlib.contextmanager
def handle_shutdown_signals() -> Iterator[tuple[Terminal, threading.Event]]:
    """Yields a terminal, and an event that the first Ctrl+C, SIGTERM or SIGHUP sets. A second has its normal effect.

    Meanwhile, system sleep is inhibited, and the library's warnings go to the terminal.
    """
    stop = threading.Event()
    signal_numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous_handlers = {number: signal.getsignal(number) for number in signal_numbers}

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, previous_handlers[number])
        threading.Thread(target=stop.set).start()  # the interrupted code may be holding the event's lock

    with contextlib.ExitStack() as stack:
        for number, handler in previous_handlers.items():
            if handler != signal.SIG_IGN or number == signal.SIGINT:  # under nohup, SIGHUP stays ignored
                stack.callback(signal.signal, number, handler)
                signal.signal(number, on_signal)
        terminal = stack.enter_context(contextlib.closing(Terminal()))
        stack.enter_context(show_library_warnings(terminal.log))
        if not stack.enter_context(wakepy.keep.running(on_fail="pass")).active and os.isatty(STDERR_FD):
            terminal.log("this machine cannot be kept awake: turn its sleep off")
        yield terminal, stop

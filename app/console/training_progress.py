"""Shows the progress that training code logs."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from .log_output import LIBRARY_LOGGER_NAME


@contextlib.contextmanager
def show_training_progress() -> Iterator[None]:
    """Writes the library's INFO records to stderr. Higher levels are left to `show_library_warnings`."""
    logger, handler = logging.getLogger(LIBRARY_LOGGER_NAME), logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.levelno == logging.INFO)
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)

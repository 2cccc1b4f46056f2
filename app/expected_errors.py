"""Tells errors in the input or the environment from bugs."""

import sqlite3

from ..schemas.errors import InputError


def describe_expected_error(error: BaseException) -> str | None:
    """Returns one line for an error in the input or the environment, or None for a bug, which keeps its traceback."""
    while "[while running" in str(error) and error.__context__:  # Beam re-raises a copy, with the step's name
        error = error.__context__
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
        return f"the mission cannot be read or written: {error}"
    return None

"""The errors that seaspot raises for input that it cannot use.

Catch `InputError` for all of them. A subclass that only one module raises is defined in that module.
"""

from .unsearched import UnsearchedReason


class InputError(Exception):
    """An argument, file or service cannot be used. The message is one line that names it and the cause."""


class InvalidSettingError(InputError, ValueError):
    """A setting or argument is out of range, has the wrong type, or conflicts with another."""


class NotFoundError(InputError):
    """A named file, feed, frame, track or contact does not exist."""


class UnreadableMediaError(InputError):
    """A video or photo is empty, damaged, of an unsupported format or size, or not media at all. `code` says which."""

    def __init__(self, message: str, code: UnsearchedReason = UnsearchedReason.UNREADABLE) -> None:
        super().__init__(message)
        self.code = code


class TelemetryError(InputError):
    """A flight log cannot be parsed, or cannot be aligned with its video."""


class NotAMissionError(InputError):
    """A directory holds no readable mission store."""


class MissionLockedError(InputError):
    """Another process is writing to the mission."""


class OutputExistsError(InputError):
    """The output path already holds a mission, model, dataset or export that would be overwritten."""


class UnsupportedVersionError(InputError):
    """A mission, model, dataset or queue was written by a newer version of seaspot."""


class ModelError(InputError):
    """A model directory is incomplete, damaged, or of the wrong kind."""


class DatasetError(InputError):
    """A dataset or its annotations are missing, damaged or inconsistent."""


class DeviceUnavailableError(InputError):
    """The requested compute device is not available."""


class MissingDependencyError(InputError):
    """The operation needs an optional extra or an external program that is not installed."""


class StorageError(InputError):
    """A directory or bucket cannot be read or written."""


class ClusterError(InputError):
    """A cluster is unreachable, or its job failed, was cancelled or lost results."""

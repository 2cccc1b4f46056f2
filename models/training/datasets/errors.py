"""Errors raised while building or reading a dataset."""

from ....schemas.errors import DatasetError


class AnnotationError(DatasetError):
    """Labels are malformed, ambiguous, or inconsistent with their photos."""


class InsufficientDataError(DatasetError):
    """There are too few photos, groups or boxes for the requested operation."""


class InvalidDatasetError(DatasetError):
    """A directory is not a complete, readable dataset of a supported version."""

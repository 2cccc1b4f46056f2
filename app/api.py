"""`seaspot.scan` and `seaspot.open_mission`. They are in this layer because they keep report.html up to date."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..mission.facade import Mission
from ..schemas.errors import InvalidSettingError
from ..schemas.pose import TelemetrySettings
from ..schemas.scan import ExistingMissionPolicy, ScanSettings
from ..schemas.settings.fields import build_settings
from .report import write_report

_logger = logging.getLogger(__name__)


def scan(
    inputs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output_directory: str | os.PathLike[str],
    *,
    beam_args: Sequence[str] = (),
    **settings: Any,
) -> Mission:
    """Searches recorded video and photos, as `seaspot scan` does, and returns the mission.

    The same call resumes an interrupted scan. Input that cannot be searched raises nothing: it is logged as a warning,
    and listed in `mission.read_summary().skipped`.

    Args:
        inputs: One or several files, directories, globs or bucket URLs.
        output_directory: The mission directory.
        beam_args: Beam's pipeline options, to run on a cluster.
        **settings: The flags of `seaspot scan`, with underscores: `fps=4, launch_height=2, overwrite=True`.

    Raises:
        InputError: A setting, the model or the directory cannot be used.
        TypeError: A keyword is not a setting.
    """
    groups = build_settings(settings, ScanSettings, TelemetrySettings, ExistingMissionPolicy)
    paths = [os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise InvalidSettingError("inputs is empty: give at least one file, directory or glob")

    from ..pipelines.scan import scan as run_scan  # imports Beam, which `open_mission` does not need

    directory = Path(output_directory).expanduser()
    summary = run_scan(paths, directory, *groups, beam_args=beam_args)
    write_report(directory)
    for gap in summary.skipped:
        _logger.warning("%s: not searched: %s", gap.source, gap.reason)
    for notice in summary.notes:
        _logger.log(logging.WARNING if notice.is_urgent else logging.INFO, "%s: %s", notice.source, notice.note)
    return open_mission(directory)


def open_mission(directory: str | os.PathLike[str]) -> Mission:
    """Opens an existing mission, to read, review and export it. A store from an earlier version is migrated.

    Raises:
        InputError: `directory` is not a mission, or was written by a newer version.
    """
    return Mission(Path(directory).expanduser(), on_change=write_report)

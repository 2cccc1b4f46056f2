"""Finds the flight logs of a video or photo, selects their parsers, and combines them.

To add a format, write a module with a function `(content, settings) -> FlightLog`, and add a row to `LOG_FORMATS`.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...geo.flight_log import FlightLog
from ...geo.lens import compute_zoomed_fov_deg
from ...schemas.errors import InputError, TelemetryError
from ...schemas.pose import TelemetrySettings
from ..media.discovery import is_photo
from .alignment import align_flight_log
from .csv_log import NotAFlightLogError
from .fusion import combine_flight_logs
from .lens_settings import name_lens_remedy, select_lens_settings
from .validation import MAX_LOG_BYTES, describe_missing_fields, remove_missing_field_problems

NO_TELEMETRY_MESSAGE = (
    "no telemetry beside or inside the video: copy its .SRT file from the card too, or give a flight log with "
    "--telemetry. Before the next flight, turn on the camera's video subtitles"
)
_HEAD_BYTES = 8


class LogFormat(NamedTuple):
    """A file format and its parser. The parser is imported on first use, because some dependencies load slowly."""

    module: str  # in this package
    function: str  # takes the file's content and `TelemetrySettings`, and returns a `FlightLog`
    is_text: bool  # whether the content is `str` rather than `bytes`
    sidecar_suffixes: tuple[str, ...]  # a file with one of these is used automatically if it has the video's stem
    other_suffixes: tuple[str, ...] = ()  # a file with one of these is used only if the user names it
    signature: bytes | None = None  # a file that starts with this has this format, whatever its suffix
    has_sampling: bool = False  # the function takes `is_sampled`, and then skips records that interpolation replaces


_CSV_FORMAT = LogFormat("csv_log", "parse_csv_log", True, (".csv",), (".tsv", ".txt"))  # also for unknown suffixes
_SUBTITLE_FORMATS = (
    LogFormat("subtitles", "parse_srt", True, (".srt",), has_sampling=True),
    LogFormat("subtitles", "parse_ass", True, (".ass",), has_sampling=True),
)
LOG_FORMATS = (  # between equally accurate sidecars, the earlier is preferred
    *_SUBTITLE_FORMATS,
    _CSV_FORMAT,
    LogFormat("mavlink", "parse_tlog", False, (".tlog",)),
    LogFormat("ulog", "parse_ulog", False, (".ulg",), signature=b"ULog\x01\x12\x35"),
    LogFormat("dataflash", "parse_dataflash", False, (), signature=b"\xa3\x95\x80"),  # shares .bin with KLV
    LogFormat("klv", "parse_klv", False, (".klv",), (".bin",)),
)
SIDECAR_SUFFIXES = tuple(suffix for log_format in LOG_FORMATS for suffix in log_format.sidecar_suffixes)
_FORMATS_BY_SUFFIX = {
    suffix: log_format
    for log_format in LOG_FORMATS
    for suffix in (*log_format.sidecar_suffixes, *log_format.other_suffixes)
}


class _Source(NamedTuple):
    name: str | None  # of the log file; None for a track inside the video
    log: FlightLog  # not yet aligned


DirectoryIndex = dict[str, list[Path]]
DirectoryIndexer = Callable[[Path], DirectoryIndex]


def index_directory(directory: Path) -> DirectoryIndex:
    """Groups a directory's entries by case-folded name."""
    index: DirectoryIndex = {}
    for entry in directory.iterdir():
        index.setdefault(entry.name.casefold(), []).append(entry)
    return index


def load_flight_log(
    media: str | Path, settings: TelemetrySettings, get_index: DirectoryIndexer = index_directory
) -> FlightLog:
    """Returns a video's poses on its media clock, or a photo's one pose at time 0.

    If `media` is itself a log, every record is read, and its poses keep the log's clock.
    Failures are reported in `FlightLog.problems`, and never raised. A caller that reads many videos passes a cached
    `get_index`, so that each directory is listed once.
    """
    path = Path(media) if isinstance(media, str) else media  # a `Path` may be a proxy for a file in a bucket
    if is_photo(path):
        load = _load_for_photo
    elif path.suffix.lower() in _FORMATS_BY_SUFFIX:
        load = _read_log
    else:
        load = functools.partial(_load_for_video, get_index=get_index)
    settings = select_lens_settings(path.name, settings)
    return name_lens_remedy(path.name, _read_catching_errors(lambda: load(_require_file(path), settings)))


def _load_for_video(path: Path, settings: TelemetrySettings, get_index: DirectoryIndexer) -> FlightLog:
    """Returns the combination of the video's sources, with their problems."""
    logs = _align_sources(_read_sources(path, settings, get_index), path, settings)
    if not (usable_logs := [log for log in logs if log.poses]):
        problems = tuple(problem for log in logs for problem in log.problems)
        is_media_unreadable = bool(logs) and logs[-1].is_media_unreadable and problems == logs[-1].problems
        is_damaged = any(log.is_damaged for log in logs)
        return FlightLog((), problems or (NO_TELEMETRY_MESSAGE,), is_damaged, is_media_unreadable=is_media_unreadable)
    first_log, *other_logs = usable_logs
    combined = combine_flight_logs(usable_logs, settings) if other_logs else replace(first_log, problems=())
    missing_fields, first_index = tuple(describe_missing_fields(combined.poses)), logs.index(first_log)
    source_problems = (
        problem
        for index, log in enumerate(logs)
        # The failure of a less preferred source matters only if it might have supplied a missing field.
        if index < first_index or log.poses or (missing_fields and not log.is_media_unreadable)
        for problem in log.problems
    )
    problems = (*source_problems, *combined.problems, *missing_fields)
    is_named_log_unusable = bool(settings.telemetry) and first_index > 0
    is_damaged = combined.is_damaged or is_named_log_unusable
    return FlightLog(combined.poses, problems, is_damaged, is_named_log_unusable=is_named_log_unusable)


def _read_sources(video: Path, settings: TelemetrySettings, get_index: DirectoryIndexer) -> list[_Source]:
    """Returns the video's sources in order of preference."""
    from . import embedded

    paths = _find_sidecars(video, get_index(video.parent))
    if settings.telemetry:
        # The named log replaces the sidecars, except for the camera's own subtitles where it is another kind of log.
        named_path = Path(settings.telemetry)
        paths = [named_path, *(path for path in paths if _is_subtitle_file(path) and not _is_subtitle_file(named_path))]

    def read_file(path: Path) -> FlightLog:
        try:
            return _read_log(path, settings, is_sampled=True)
        except NotAFlightLogError:
            if settings.telemetry:
                raise
            return FlightLog()  # a table with the video's stem may be unrelated to it

    sources = [
        _Source(path.name, _read_catching_errors(functools.partial(read_file, path), is_media=False)) for path in paths
    ]
    try:
        return sources + [_Source(None, log) for log in embedded.read_embedded_telemetry(video, settings)]
    except Exception as error:  # FFmpeg raises many types, and none may stop a scan
        return [*sources, _Source(None, _describe_error(error, is_media=True))]


def _is_subtitle_file(path: Path) -> bool:
    return _FORMATS_BY_SUFFIX.get(path.suffix.lower()) in _SUBTITLE_FORMATS


def _align_sources(sources: list[_Source], video: Path, settings: TelemetrySettings) -> list[FlightLog]:
    """Returns each source's log on the video's clock. `clock_offset` applies only to the first that has poses."""
    reference = next((log for _, log in sources if log.poses and not log.recordings), None)
    logs = []
    for name, log in sources:
        if log.poses:
            align = functools.partial(_align_to_video, remove_missing_field_problems(log), video, settings, reference)
            log, settings = _read_catching_errors(align, is_media=False), replace(settings, clock_offset=None)
        logs.append(_prefix_problems(log, name))
    return logs


def _align_to_video(log: FlightLog, video: Path, settings: TelemetrySettings, reference: FlightLog | None) -> FlightLog:
    from . import embedded

    log = align_flight_log(log, *embedded.read_video_header(video), settings, reference)
    # An equivalent focal length gives the field of view along the long side.
    is_nominal = [pose.has_nominal_lens for pose in log.poses]
    if any(is_nominal) and (ratio := embedded.read_portrait_ratio(video)) > 1:
        poses = (
            replace(pose, fov_deg=compute_zoomed_fov_deg(pose.fov_deg, ratio)) if applies and pose.fov_deg else pose
            for pose, applies in zip(log.poses, is_nominal, strict=True)
        )
        log = replace(log, poses=tuple(poses))
    return log


def _load_for_photo(path: Path, settings: TelemetrySettings) -> FlightLog:
    from . import exif
    from .photo_match import match_photo

    photo_log = exif.read_photo_telemetry(path, settings)
    if not settings.telemetry:
        return photo_log
    source = Path(settings.telemetry)

    def match_to_log() -> FlightLog:
        log = _read_shared_log(source, _require_file(source).stat().st_mtime_ns, settings)
        if not log.poses:
            return log
        # --camera-pitch and --fov fill the log's missing fields, and must not count as the photo's own metadata.
        metadata = exif.read_photo_telemetry(path, replace(settings, camera_pitch=None, fov=None))
        matched = match_photo(log, next(iter(metadata.poses), None), exif.read_capture_time(path), settings)
        return replace(matched, problems=(*matched.problems, *describe_missing_fields(matched.poses)))

    matched_log = _prefix_problems(_read_catching_errors(match_to_log, is_media=False), source.name)
    if matched_log.poses:
        return matched_log
    return replace(photo_log, problems=matched_log.problems + photo_log.problems, is_named_log_unusable=True)


@functools.lru_cache(maxsize=1)
def _read_shared_log(path: Path, modified_ns: int, settings: TelemetrySettings) -> FlightLog:
    """Reads the log that a directory's photos share. Missing fields are not reported, as a photo may supply them."""
    return remove_missing_field_problems(_read_log(path, settings))


def _read_log(path: Path, settings: TelemetrySettings, is_sampled: bool = False) -> FlightLog:
    if _require_file(path).stat().st_size > MAX_LOG_BYTES:
        raise TelemetryError(f"larger than the {MAX_LOG_BYTES >> 20} MB that a log may be: export only this flight")
    suffix = path.suffix.lower()
    if path.name.casefold().startswith("djiflightrecord") and suffix == ".txt":
        raise TelemetryError(
            "DJI's apps encrypt their flight records: export it as CSV with Airdata, PhantomHelp or Flight Reader"
        )
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    signed_formats = (known for known in LOG_FORMATS if known.signature and head.startswith(known.signature))
    log_format = next(signed_formats, _FORMATS_BY_SUFFIX.get(suffix, _CSV_FORMAT))
    if log_format.is_text and b"\0" in head:
        raise TelemetryError("it is not UTF-8 text: save it as UTF-8, or export the log as CSV")
    parse = getattr(importlib.import_module(f".{log_format.module}", __package__), log_format.function)
    content = path.read_text(encoding="utf-8-sig", errors="replace") if log_format.is_text else path.read_bytes()
    return parse(content, settings, is_sampled) if log_format.has_sampling else parse(content, settings)


def _find_sidecars(path: Path, index: DirectoryIndex) -> list[Path]:
    groups = (index.get((path.stem + suffix).casefold(), ()) for suffix in SIDECAR_SUFFIXES)
    return [
        sidecar
        for group in groups
        for sidecar in sorted(group, key=lambda entry: (entry.stem != path.stem, entry.name))
    ]


def _require_file(path: Path) -> Path:
    if not path.is_file():
        raise TelemetryError("not a file" if path.exists() else "no such file")
    return path


def _read_catching_errors(read: Callable[[], FlightLog], is_media: bool = True) -> FlightLog:
    """Calls `read`, and converts an exception to a problem. `is_media` is false if it reads a log file."""
    try:
        return read()
    except Exception as error:  # Pillow and FFmpeg raise many types, and none may stop a scan
        return _describe_error(error, is_media)


def _describe_error(error: Exception, is_media: bool) -> FlightLog:
    if isinstance(error, InputError):
        return FlightLog(problems=(str(error),), is_damaged=True)
    problem = f"not readable: {getattr(error, 'strerror', None) or error}"
    return FlightLog(problems=(problem,), is_damaged=True, is_media_unreadable=is_media)


def _prefix_problems(log: FlightLog, name: str | None) -> FlightLog:
    return replace(log, problems=tuple(f"{name}: {problem}" for problem in log.problems)) if name else log

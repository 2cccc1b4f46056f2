"""Parses CSV flight logs: the exports in `csv_columns`, and the plain format of docs/telemetry.md."""

import contextlib
import csv
import re
import statistics
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import groupby, pairwise

from dateutil import parser as date_parser

from ...geo.flight_log import FlightLog
from ...schemas.errors import TelemetryError
from ...schemas.pose import Accuracy, Pose, TelemetrySettings
from .csv_columns import DEGREES_PER_UNIT, METERS_PER_UNIT, SECONDS_PER_UNIT, match_columns
from .validation import PoseValidator, compute_rounding_error_m

Row = dict[str, str]

MAX_HEADER_LINE = 50


class NotAFlightLogError(TelemetryError):
    """A table has no latitude and longitude columns."""


def parse_csv_log(text: str, settings: TelemetrySettings) -> FlightLog:
    """Parses a CSV log. Raises `TelemetryError` if it is malformed or lacks a time or position column."""
    validator = PoseValidator(settings)
    try:
        units, rows = _parse_table(unicodedata.normalize("NFKC", text), validator)
    except csv.Error as error:
        raise TelemetryError(f"not readable as CSV: {error}") from error
    if "time" not in units and "date" not in units:
        raise TelemetryError("no time column: name one time_s, time(millisecond) or datetime(utc)")
    problems = []
    if "height" in units and units["height"] not in METERS_PER_UNIT:
        problems.append("the height column has no unit, so it was not used: name it height_m or height_ft")
    parser = _CellParser(units, rows)
    times, epoch = _parse_times(parser, rows, problems)
    poses = [_parse_pose(parser, row, time_s, epoch, validator) for row, time_s in zip(rows, times, strict=True)]
    # Only the plain format counts from the first frame. Other tools count from the start of their log.
    has_own_clock = units.get("time") != "s" or "is_recording" in units or "day" in units
    log = validator.build_log(poses, has_own_clock)
    recordings = tuple(_find_recordings(rows, times)) if has_own_clock else ()
    return replace(log, problems=(*problems, *log.problems), recordings=recordings or log.recordings)


def _parse_table(text: str, validator: PoseValidator) -> tuple[dict[str, str], list[Row]]:
    """Returns the unit of each known column, and the rows below the header."""
    all_lines = text.split("\n")
    for line_number, line in enumerate(all_lines[:MAX_HEADER_LINE], 1):
        for delimiter in ",;\t|":
            header = _split_line(line, delimiter)
            columns = match_columns(header)
            if "latitude" not in columns or "longitude" not in columns:
                continue
            lines = [
                cells for line in all_lines[line_number:] if "".join(cells := _split_line(line, delimiter)).strip()
            ]
            # A row that is shorter than the median may have lost a delimiter, which shifts every later value.
            expected_cell_count, rows = min(statistics.median_high(map(len, lines or [header])), len(header)), []
            for cells in lines:
                if cells == header:
                    continue
                is_truncated = cells is lines[-1] and len(cells) < len(header) and not text.endswith("\n")
                if is_truncated or len(cells) < expected_cell_count or "".join(cells[len(header) :]).strip():
                    validator.record_rejection("more or fewer cells than the header", example=delimiter.join(cells))
                else:
                    rows.append(
                        {name: cells[index].strip() for name, (index, _) in columns.items() if index < len(cells)}
                    )
            return {name: unit for name, (_, unit) in columns.items()}, rows
    raise NotAFlightLogError("no header row with latitude and longitude columns: include them in the export")


def _split_line(line: str, delimiter: str) -> list[str]:
    """Splits one line. Lines are parsed separately, so that an unbalanced quote affects only its own."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


class _CellParser:
    """Parses cells with one table's units, decimal separator and digit grouping."""

    def __init__(self, units: dict[str, str], rows: list[Row]) -> None:
        self.units = units
        coordinates = [row.get(name, "") for row in rows for name in ("latitude", "longitude")]
        has_decimal_comma = sum("," in cell for cell in coordinates) > sum("." in cell for cell in coordinates)
        self._grouping = "." if has_decimal_comma else ","
        self._grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{self._grouping} ']\d{{3}})+(?:[.,]\d+)?")
        decimals = max((len(cell.partition("," if has_decimal_comma else ".")[2]) for cell in coordinates), default=0)
        self.accuracy = Accuracy(coarse_m=compute_rounding_error_m(decimals))

    def parse_number(self, row: Row, name: str, scales: dict[str, float] | None = None) -> float | None:
        """Returns None for an empty cell, and NaN for a malformed one, which the validator reports."""
        cell = row.get(name, "").replace("−", "-")
        scale = 1.0 if scales is None else scales.get(self.units.get(name, ""))
        if scale is None or cell.lower() in ("", "n/a", "na", "nan", "null", "-"):
            return None
        if name in ("time", "height", "altitude") and self._grouped.fullmatch(cell):
            cell = re.sub(rf"[{self._grouping} ']", "", cell)
        try:
            return float(cell.replace(",", ".")) * scale
        except ValueError:
            return float("nan")

    def parse_coordinate(self, row: Row, name: str, hemisphere: str) -> float | None:
        """Returns signed degrees. Some tools write no sign, and put the hemisphere in a separate column."""
        degrees = self.parse_number(row, name)
        if hemisphere not in self.units or degrees is None:
            return degrees
        initial = row.get(hemisphere, "")[:1].lower()
        if initial in ("s", "w"):
            return -abs(degrees)
        return degrees if initial in ("n", "e") and degrees >= 0 else None

    def parse_date(self, row: Row) -> datetime | None:
        date = _parse_date(_get_date_text(row))
        is_utc = date and not date.tzinfo and self.units.get("date") == "utc"
        return date.replace(tzinfo=UTC) if date and is_utc else date


def _get_date_text(row: Row) -> str:
    return f"{row.get('day', '')} {row.get('date', '')}".strip()


def _parse_date(cell: str) -> datetime | None:
    try:
        if timestamp := re.fullmatch(r"(\d{10})(?:[.,](\d+)|(\d{3}|\d{6}))?", cell):  # seconds, or smaller units
            return datetime.fromtimestamp(float(f"{timestamp[1]}.{timestamp[2] or timestamp[3] or 0}"), UTC)
        if ":" not in cell or len(cell) > 60:
            return None
        cell = re.sub(r"(?i) ?(?:utc|gmt)(?=[-+]\d)", "", cell)  # dateutil reads UTC+2 as POSIX does: two hours behind
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(cell)
        # Two parses with different defaults agree only if the cell determines the whole date.
        month_first = date_parser.parse(cell, default=datetime(2000, 1, 1), tzinfos=_make_fixed_zone)
        day_first = date_parser.parse(
            cell, default=datetime(2004, 3, 3), dayfirst=not cell[:4].isdigit(), tzinfos=_make_fixed_zone
        )
    except (ValueError, ArithmeticError):
        return None
    return month_first if month_first == day_first else None


def _make_fixed_zone(name: str | None, offset_s: int | None) -> tzinfo | None:
    """Accepts only numeric offsets. A name such as CST is ambiguous, and dateutil would use the local zone."""
    return None if offset_s is None else timezone(timedelta(seconds=offset_s))


def _parse_times(
    parser: _CellParser, rows: list[Row], problems: list[str]
) -> tuple[list[float | None], datetime | None]:
    """Returns each row's time in seconds, and the date of time 0. Appends any problem to `problems`."""
    if "time" in parser.units:
        times = [parser.parse_number(row, "time", SECONDS_PER_UNIT) for row in rows]
        head = zip(rows[:1000], times, strict=False)
        dated = [(date, t) for row, t in head if t is not None and abs(t) < 1e7 and (date := parser.parse_date(row))]
        # Dates are often truncated to the second, so they are exact only in the row where they change.
        transitions = (b for a, b in pairwise(dated) if a[0] != b[0])
        is_brief = dated and abs(dated[-1][1] - dated[0][1]) <= 1  # otherwise a spreadsheet dropped the seconds
        date, time_s = next(transitions, dated[0] if is_brief else (None, 0))
        epoch = date - timedelta(seconds=time_s) if date and 1900 < date.year < 3000 else None
    else:
        row_dates = [parser.parse_date(row) for row in rows]
        epoch = next((date for date in row_dates if date and 1900 < date.year < 3000), None)
        times = [
            (date - epoch).total_seconds() if date and epoch and bool(date.tzinfo) == bool(epoch.tzinfo) else None
            for date in row_dates
        ]
    if not epoch and (example := next(filter(None, map(_get_date_text, rows)), None)):
        problems.append(f"the date {example[:40]!r} is unreadable or ambiguous: write it as 2027-01-31 14:05:00")
    return times, epoch


def _parse_pose(
    parser: _CellParser, row: Row, time_s: float | None, epoch: datetime | None, validator: PoseValidator
) -> Pose | None:
    latitude, longitude = (
        parser.parse_coordinate(row, "latitude", "north"),
        parser.parse_coordinate(row, "longitude", "east"),
    )
    if time_s is None or not abs(time_s) < 1e10:
        return validator.record_rejection("no readable time", example=row.get("time", row.get("date", "")))
    if latitude is None or longitude is None or latitude != latitude or longitude != longitude:
        position_cells = (row.get(name, "") for name in ("latitude", "north", "longitude", "east"))
        return validator.record_rejection(
            "no position in decimal degrees", example=" ".join(filter(None, position_cells))
        )
    pose = Pose(
        round(time_s, 6),
        latitude,
        longitude,
        parser.parse_number(row, "height", METERS_PER_UNIT),
        parser.parse_number(row, "yaw", DEGREES_PER_UNIT),
        parser.parse_number(row, "pitch", DEGREES_PER_UNIT),
        parser.parse_number(row, "roll", DEGREES_PER_UNIT),
        parser.parse_number(row, "fov"),
        epoch and epoch + timedelta(seconds=time_s),
        parser.parse_number(row, "heading"),
        parser.parse_number(row, "altitude", METERS_PER_UNIT),
        accuracy=parser.accuracy,
    )
    return validator.validate_relative_pose(pose)


def _find_recordings(rows: list[Row], times: list[float | None]) -> Iterator[tuple[float, float]]:
    flags = [(row.get("is_recording", "").lower(), t) for row, t in zip(rows, times, strict=True) if t is not None]
    for is_recording, run in groupby(flags, key=lambda flag: flag[0] in ("1", "true")):
        if is_recording:
            run_flags = list(run)
            yield run_flags[0][1], run_flags[-1][1]

"""Decodes poses that are sent as JSON lines."""

from dataclasses import dataclass

import msgspec

from ...connectors.telemetry.validation import PoseValidator
from ...schemas.pose import Pose, TelemetrySettings


@dataclass(frozen=True)
class _PoseRecord:
    latitude: float
    longitude: float
    height_m: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    fov_deg: float | None = None
    heading_deg: float | None = None


class JsonPoseDecoder:
    """Decodes one object per line, with the field names that `seaspot telemetry` prints."""

    def __init__(self, settings: TelemetrySettings) -> None:
        self.validator = PoseValidator(settings)

    def feed(self, data: bytes, time_s: float) -> list[Pose]:
        poses = []
        for line in filter(bytes.strip, data.splitlines()):
            try:
                record = msgspec.json.decode(line, type=_PoseRecord, strict=False)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                self.validator.record_rejection("no latitude and longitude in JSON")
            else:
                poses.append(self.validator.validate_relative_pose(Pose(time_s, **vars(record))))
        return [pose for pose in poses if pose]

"""Parses the `djmd` track of a DJI video: one protobuf message for each frame.

DJI publishes no schema. The field numbers, types and units are those of ExifTool's DJI tag tables. To add a model,
add a row to `LAYOUTS`.
"""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ...geo.flight_log import FlightLog
from ...schemas.pose import Pose, TelemetrySettings
from .validation import NO_FIX, PoseValidator

FieldPath = tuple[int, ...]  # field numbers, from the outermost message


class Layout(NamedTuple):
    """The paths of a model's messages. None means that the message is not documented for that model."""

    location: FieldPath
    height: FieldPath | None = None
    aircraft: FieldPath | None = None
    gimbal: FieldPath | None = None
    zoom: FieldPath | None = None
    is_always_degrees: bool = False  # otherwise coordinates are in radians, unless the unit field is set


_GIMBAL_LAYOUT = Layout(location=(3, 3, 4), height=(3, 3, 5), aircraft=(3, 3, 3), gimbal=(3, 4, 3))
_ZOOM_LAYOUT = _GIMBAL_LAYOUT._replace(zoom=(3, 2, 6))
_DEGREES_LAYOUT = _GIMBAL_LAYOUT._replace(gimbal=None, is_always_degrees=True)
_HANDHELD_LAYOUT = Layout(location=(3, 4, 2))
LAYOUTS = {  # by the schema's name in the first message
    "dvtm_Mini4_Pro": _GIMBAL_LAYOUT,
    "dvtm_Air3": _GIMBAL_LAYOUT,
    "dvtm_Air3s": _GIMBAL_LAYOUT,
    "dvtm_wm261": _GIMBAL_LAYOUT,  # Mavic 3 Pro
    "dvtm_wa345e": _GIMBAL_LAYOUT,  # Matrice 4E
    "dvtm_wm265e": _ZOOM_LAYOUT,  # Mavic 3
    "dvtm_pm320": _ZOOM_LAYOUT,  # Matrice 30
    "dvtm_Mavic4": _DEGREES_LAYOUT,
    "dvtm_Mini5Pro": _DEGREES_LAYOUT,  # height and heading are from another public parser; ExifTool lacks them
    "dvtm_AVATA2": Layout(location=(3, 4, 4), height=(3, 4, 5), aircraft=(3, 4, 3)),
    "dvtm_dji_neo": Layout(location=(3, 4, 4), aircraft=(3, 4, 3)),
    "dvtm_ac203": _HANDHELD_LAYOUT,  # Osmo Action 4
    "dvtm_ac204": _HANDHELD_LAYOUT,  # Osmo Action 5
    "dvtm_ac206": _HANDHELD_LAYOUT,  # Osmo Action 6
    "dvtm_oq101": _HANDHELD_LAYOUT,  # Osmo 360
}

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {  # by name: the message in `Layout`, the path inside it, and the type
    "is_degrees": ("location", (1, 1), _Field.TYPE_BOOL),
    "latitude": ("location", (1, 2), _Field.TYPE_DOUBLE),
    "longitude": ("location", (1, 3), _Field.TYPE_DOUBLE),
    "altitude_mm": ("location", (2,), _Field.TYPE_INT64),
    "height_mm": ("height", (1,), _Field.TYPE_FLOAT),
    "heading_decidegrees": ("aircraft", (3,), _Field.TYPE_INT64),
    "pitch_decidegrees": ("gimbal", (1,), _Field.TYPE_INT64),
    "roll_decidegrees": ("gimbal", (2,), _Field.TYPE_INT64),
    "yaw_decidegrees": ("gimbal", (3,), _Field.TYPE_INT64),
    "zoom": ("zoom", (1,), _Field.TYPE_FLOAT),
}
_MAX_ZOOM = 1000.0
_SCHEMA_NAME = re.compile(rb"(dvtm_[\w-]{1,40})\.proto")


def find_schema_name(first_sample: bytes) -> str | None:
    """Returns the schema that a track's first sample names, or None if the track is not `djmd`."""
    match = _SCHEMA_NAME.search(first_sample)
    return match[1].decode() if match else None


def parse_samples(schema_name: str, samples: Iterable[tuple[float, bytes]], settings: TelemetrySettings) -> FlightLog:
    """Parses samples, each paired with its time in seconds. An unknown `schema_name` gives only a problem."""
    if not (layout := LAYOUTS.get(schema_name)):
        return FlightLog(
            problems=(
                f"its DJI metadata is from a model whose fields are not known ({schema_name}), and was not used: "
                "turn on Video Subtitles, or give the flight record, exported as CSV, with --telemetry",
            )
        )
    validator, message_class = PoseValidator(settings), _build_message_class(layout)
    poses = []
    for time_s, sample in samples:
        try:
            message = message_class.FromString(sample)
        except DecodeError:
            validator.record_rejection("damaged DJI metadata")
        else:
            poses.append(_decode_pose(time_s, dict(_iter_scalars(message)), layout, validator))
    return validator.build_log(poses)


def _decode_pose(time_s: float, values: dict[str, float], layout: Layout, validator: PoseValidator) -> Pose | None:
    if not (values.get("latitude") and values.get("longitude")):
        return validator.record_rejection(NO_FIX)

    def get_scaled(name: str, divisor: float) -> float | None:
        return values[name] / divisor if name in values else None

    to_degrees = float if layout.is_always_degrees or values["is_degrees"] else math.degrees
    zoom = values.get("zoom", 1.0)
    pose = Pose(
        time_s,
        to_degrees(values["latitude"]),
        to_degrees(values["longitude"]),
        get_scaled("height_mm", 1000),
        get_scaled("yaw_decidegrees", 10),
        get_scaled("pitch_decidegrees", 10),
        get_scaled("roll_decidegrees", 10),
        heading_deg=get_scaled("heading_decidegrees", 10),
        altitude_m=get_scaled("altitude_mm", 1000) or None,
        zoom=zoom if 1 < zoom < _MAX_ZOOM else 1.0,
    )
    return validator.validate_relative_pose(pose)


def _iter_scalars(message: Any) -> Iterator[tuple[str, float]]:
    """Yields the scalars of each message that is present. Protobuf omits a zero, so an absent scalar is 0."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type is None:
            yield field.name, getattr(message, field.name)
        elif message.HasField(field.name):
            yield from _iter_scalars(getattr(message, field.name))


@functools.cache
def _build_message_class(layout: Layout) -> Any:
    """Builds a protobuf message class that declares only the fields in `_SCALARS`."""
    schema = descriptor_pb2.FileDescriptorProto(name="djmd.proto")
    messages = {(): schema.message_type.add(name="Sample")}
    for name, (message_name, inner_path, field_type) in _SCALARS.items():
        if (outer_path := getattr(layout, message_name)) is None:
            continue
        path = outer_path + inner_path
        for depth in range(1, len(path)):
            if (prefix := path[:depth]) not in messages:
                type_name = f"Message{len(messages)}"
                messages[prefix] = schema.message_type.add(name=type_name)
                messages[prefix[:-1]].field.add(
                    name=type_name.lower(), number=prefix[-1], type=_Field.TYPE_MESSAGE, type_name=type_name
                )
        messages[path[:-1]].field.add(name=name, number=path[-1], type=field_type)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Sample"))

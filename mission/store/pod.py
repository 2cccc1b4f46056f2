"""The queries of the POD map: each feed's curve and the windows that searched water."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from ...schemas import serialization
from ...schemas.detection import Box
from ...schemas.pod import PodProfile
from ...schemas.pose import Pose
from ...schemas.window import Frame, ImageConditions, Window
from .connection import Store
from .view_queries import read_change_token
from .windows import IS_FOOTPRINT_SEARCHED


class SearchedWindow(NamedTuple):
    window: Window  # without its frames and sightings
    frame_count: int
    footprint: list[tuple[float, float]] | None  # None if the water that it shows cannot be placed
    pose: Pose | None


class _WindowImage(msgspec.Struct):
    """The fields of `Window` that determine its scale and conditions. Decoding skips the others."""

    content_box: Box | None = None
    pixel_aspect: float = 1.0
    conditions: ImageConditions | None = None


class _WindowFrames(msgspec.Struct):
    frames: tuple[Frame, ...] = ()


def save_pod_profile(store: Store, feeds: Iterable[str], profile: PodProfile) -> None:
    """Records what `feeds` are searched with, so that the map does not depend on a model directory that may change."""
    with store:
        rows = [(feed, serialization.encode(profile)) for feed in feeds]
        store.executemany("INSERT OR REPLACE INTO feed_pod_curves VALUES (?, ?)", rows)


def read_pod_profiles(store: Store) -> dict[str, PodProfile]:
    """Returns the profile of each feed that has one. Those of a mission from an earlier version have none."""
    rows = store.execute("SELECT feed, record FROM feed_pod_curves")
    return {feed: serialization.decode(record, PodProfile) for feed, record in rows}


def read_pod_change_token(store: Store) -> str:
    """Returns an opaque string that changes when an input of the POD map may have changed."""
    queries = (
        "SELECT max(id) FROM search_area",
        "SELECT max(target) FROM search_target",
        "SELECT group_concat(id) FROM drift_conditions",
        "SELECT group_concat(finished || settings) FROM feeds",  # a relocation changes the settings
    )
    return json.dumps([read_change_token(store), *(store.execute(query).fetchone()[0] for query in queries)])


def read_searched_windows(store: Store, last_count: int | None = None) -> Iterator[SearchedWindow]:
    """Yields each window that has an analyzed frame and counts as searched, in whole or in its usable region.

    With `last_count`, yields only that many of those that have a footprint, most recently stored first.
    """
    selection = f"AND footprint IS NOT NULL ORDER BY places.rowid DESC LIMIT {last_count:d}" if last_count else ""
    rows = store.execute(
        f"""SELECT feed, source, sequence, start_s, end_s, width, height, is_photo, frames_analysed, record,
                   footprint, pose
            FROM windows LEFT JOIN places USING (feed, sequence)
            WHERE frames_analysed AND {IS_FOOTPRINT_SEARCHED} {selection}"""
    )
    decode_image = msgspec.msgpack.Decoder(_WindowImage).decode
    decode_frames = msgspec.msgpack.Decoder(_WindowFrames).decode
    decode_pose = msgspec.msgpack.Decoder(Pose).decode
    decode_footprint = msgspec.msgpack.Decoder(list[tuple[float, float]]).decode
    for *columns, is_photo, frame_count, record, footprint, pose_record in rows:
        window = Window(*columns, is_photo=bool(is_photo), **msgspec.structs.asdict(decode_image(record)))
        pose = decode_pose(pose_record) if pose_record else None
        if footprint and not pose:  # an earlier version stored no calibrated pose
            pose = Window(*columns, frames=decode_frames(record).frames).middle_pose
        yield SearchedWindow(window, frame_count, footprint and decode_footprint(footprint), pose)

"""Injects seeded faults into generated flights, and checks the mission that results.

A run goes through the real decoder or live sampler, camera motion, clustering, pose calibration, tracker and store, in
one process. The networks are left out, since they would take nine tenths of the time. An intact frame's detections are
its true boxes with noise and misses. A corrupt frame's are wherever the decoder has left a copy of an earlier object.
All swimmers have one score and one thumbnail, so appearance never tells them apart.
"""

import contextlib
import itertools
import math
import shutil
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
import numpy as np

from seaspot.connectors.clip_planner import plan_clips
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.telemetry import load_flight_log
from seaspot.geo.pose_calibration import PoseCalibrator
from seaspot.geo.projection import locate_window
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.models.camera_motion import estimate_motion
from seaspot.models.clustering import cluster_detections
from seaspot.models.simulation import SimulationConfig, compute_ground_truth, write_flight
from seaspot.models.tracking import Tracker
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.events import Thumbnail, WindowAnalyzed
from seaspot.schemas.feed import Feed
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.window import WINDOW_S
from seaspot.streaming.sampler import LiveSampler
from seaspot.streaming.segment import CodecParameters, Packet, StreamSegment

FPS = 6  # also the keyframe interval, in frames
FEED = "flight"
SCORE, MISS_RATE = 0.88, 0.03
MIN_STALE_CORRELATION = 0.85
THUMBNAIL_JPEG = cv2.imencode(".jpg", np.full((64, 64, 3), 128, np.uint8))[1].tobytes()


def build_flight(seed, duration_s=48):
    """A low flight over a swimmer every four seconds: a search pattern with turns, or for one seed in four a hover."""
    is_hover = seed % 4 == 3
    return SimulationConfig(
        seed,
        duration_s,
        width=480,
        height=272,
        fps=FPS,
        sea_state=3 + seed % 2,
        people=5 if is_hover else duration_s // 4,
        boats=0,
        debris=0,
        person_px=(13, 17),
        path="hover" if is_hover else "search",
        speed_mps=4 + seed % 3,
        height_m=25,
        bits_per_pixel=1.0,
    )


@dataclass(frozen=True)
class Faults:
    source_indexes: list[int | None]  # for each frame time, the packet that is sent then
    faulty_intervals_s: list[tuple[float, float]]
    analysis_fps: float
    frame_interval_s: float  # of the frames that are analyzed where there is no fault
    has_poses: bool
    is_live: bool
    overloaded_indexes: range  # where the live sampler is behind


def sample_faults(seed, frame_count):
    """Draws random loss, dropouts of up to 30 s, freezes, and a rate down to 1 frame a second."""
    rng = np.random.default_rng(seed)
    indexes, intervals = list(range(frame_count)), []

    def sample_range(max_duration_s):
        length = round(FPS * np.exp(rng.uniform(np.log(0.3), np.log(max_duration_s))))
        length = min(length, frame_count - 5 * FPS)
        start = int(rng.integers(2 * FPS, frame_count - 2 * FPS - length))
        return range(start, start + length)

    for _ in range(rng.choice(3, p=(0.5, 0.35, 0.15))):
        frozen = sample_range(15)
        keyframe = frozen.start - frozen.start % FPS
        if all(end_s <= keyframe / FPS or frozen.stop / FPS <= start_s for start_s, end_s in intervals):
            indexes[keyframe : frozen.stop] = [keyframe] * (frozen.stop - keyframe)
            intervals.append((keyframe / FPS, frozen.stop / FPS))
    for _ in range(rng.choice(4, p=(0.25, 0.4, 0.25, 0.1))):
        dropped = sample_range(30)
        indexes[dropped.start : dropped.stop] = [None] * len(dropped)
    single_loss_rate, tail_loss_rate = rng.choice((0, 0, 0.02)), rng.choice((0, 0, 0.1, 0.4))
    for index in range(2 * FPS, frame_count - 2 * FPS):
        if rng.random() < single_loss_rate:  # corrupts the frames up to the next keyframe
            indexes[index] = None
        if rng.random() < tail_loss_rate:  # a sender that skips to the next keyframe
            stop = index - index % FPS + FPS
            indexes[index:stop] = [None] * (stop - index)
    freeze_count = len(intervals)
    for is_lost, run in itertools.groupby(range(frame_count), key=lambda index: indexes[index] is None):
        if is_lost:
            lost = list(run)
            intervals.append((lost[0] / FPS, (lost[-1] + 1) / FPS))

    keeps_keyframes_only, analysis_fps = rng.random() < 0.25, float(rng.choice((6, 6, 6, 3, 2, 1)))
    if keeps_keyframes_only:
        indexes = [None if index % FPS else source for index, source in enumerate(indexes)]
    is_live, has_poses = rng.random() < 0.3, rng.random() < 0.5
    overloaded_indexes = sample_range(8) if is_live and rng.random() < 0.5 else range(0)
    # A frozen image is new to the receiver until one copy of it has been decoded.
    decoded_s = [i / FPS for i, source in enumerate(indexes) if source is not None and i not in overloaded_indexes]
    intervals[:freeze_count] = [
        (next((time_s for time_s in decoded_s if time_s >= start_s), end_s), end_s)
        for start_s, end_s in intervals[:freeze_count]
    ]
    return Faults(
        indexes,
        intervals,
        analysis_fps,
        frame_interval_s=1.0 if keeps_keyframes_only else 1 / analysis_fps,
        has_poses=has_poses,
        is_live=is_live,
        overloaded_indexes=overloaded_indexes,
    )


@dataclass(frozen=True)
class RunResult:
    objects_by_contact: dict[int, set[int]]
    detected_objects: set[int]  # those with two or more detections
    unreported_intervals_s: list[tuple[float, float]]  # faulty, and not a gap to within a window

    @property
    def mixed_contacts(self):
        return {contact: objects for contact, objects in self.objects_by_contact.items() if len(objects) > 1}


class RenderedFlight:
    """One flight's video and truth."""

    def __init__(self, flight, directory):
        self.flight, self._path = flight, directory / f"flight-{flight.seed}.mp4"
        is_rendered = self._path.with_suffix(".SRT").exists()  # the log is written last
        self._truth = compute_ground_truth(flight) if is_rendered else write_flight(flight, self._path, sidecar=True)
        self._motions = {}
        self._frame_indexes = {
            _hash_image(image): frame.number - 1
            for batch in _decode_file(self._path, FPS)
            for frame, image in zip(batch.window.frames, batch.images, strict=True)
        }

    def run_with_faults(self, seed):
        faults = sample_faults(seed, self.flight.frame_count)
        with tempfile.TemporaryDirectory() as name:
            directory, tracker, windows = Path(name), Tracker(FEED), []
            calibrator, object_ids = PoseCalibrator(), {}
            create_store(directory)
            with open_store(directory) as store:
                batches = self._sample_live(faults) if faults.is_live else self._decode_corrupted(faults, directory)
                for window in self._analyze_windows(batches, object_ids):
                    windows.append(window)
                    thumbnails = tuple(
                        Thumbnail(i, s.best.frame, THUMBNAIL_JPEG) for i, s in enumerate(window.sightings)
                    )
                    calibrated, _ = calibrator.calibrate_window(window)
                    geolocated = locate_window(calibrated)
                    apply_events(
                        store,
                        [WindowAnalyzed(window, thumbnails), *filter(None, [geolocated]), *tracker.step(calibrated)],
                    )
                apply_events(store, tracker.finish())
                query = "SELECT contact, s.sequence, sighting FROM sightings s JOIN tracks USING (feed, track)"
                rows = store.execute(f"{query} WHERE contact IS NOT NULL").fetchall()

        objects_by_contact = defaultdict(set)
        for contact_id, sequence, index in rows:
            detections = windows[sequence].sightings[index].detections
            objects_by_contact[contact_id].update(object_ids[d] for d in detections if d in object_ids)
        detected_objects = {object_id for object_id, count in Counter(object_ids.values()).items() if count > 1}
        return RunResult(dict(objects_by_contact), detected_objects, _find_unreported_intervals(faults, windows))

    def _analyze_windows(self, batches, object_ids):
        """Yields each window with its motion and sightings, and adds each detection's object to `object_ids`."""
        reference = None  # the index and image of the latest intact frame
        for batch in batches:
            hashes, detections = [_hash_image(image) for image in batch.images], []
            for frame, image, image_hash in zip(batch.window.frames, batch.images, hashes, strict=True):
                if (index := self._frame_indexes.get(image_hash)) is not None:
                    reference, boxes = (index, image), self._sample_true_boxes(index)
                else:
                    boxes = self._find_stale_objects(image, *reference) if reference else ()
                for object_id, box in boxes:
                    detections.append(Detection(frame.number, box, SCORE, "person"))
                    object_ids[detections[-1]] = object_id
            motions = self._estimate_motion(batch, hashes)
            frames = tuple(replace(f, motion=motion) for f, motion in zip(batch.window.frames, motions, strict=True))
            yield replace(batch.window, frames=frames, sightings=tuple(cluster_detections(frames, detections)))

    def _estimate_motion(self, batch, hashes):
        """Cached, since most windows recur from run to run."""
        times_s, previous = [frame.time_s for frame in batch.window.frames], batch.previous
        key = *hashes, *np.round(times_s, 3), previous and (_hash_image(previous[0]), round(previous[1], 3))
        if key not in self._motions:
            self._motions[key] = estimate_motion(batch.images, times_s, previous)
        return self._motions[key]

    def _sample_true_boxes(self, index):
        rng = np.random.default_rng(index)
        for true_box in self._truth.frames[index].boxes:
            if true_box.visible > 0.5 and rng.random() > MISS_RATE:
                x, y = rng.normal(true_box.box.center, 0.08 * true_box.box.size).tolist()
                yield true_box.id, Box.from_center(x, y, *rng.lognormal(np.log(true_box.box[2:]), 0.08).tolist())

    def _find_stale_objects(self, image, reference_index, reference_image):
        """Finds the objects of an intact frame in a corrupt one, by template matching."""
        for true_box in self._truth.frames[reference_index].boxes:
            if true_box.visible == 1:
                left, top, width, height = map(int, true_box.box)
                template = reference_image.y[top : top + height, left : left + width]
                correlations = cv2.matchTemplate(image.y, template, cv2.TM_CCOEFF_NORMED)
                _, correlation, _, corner = cv2.minMaxLoc(correlations)
                if correlation > MIN_STALE_CORRELATION:
                    yield true_box.id, Box(*corner, width, height)

    @contextlib.contextmanager
    def _read_packets(self):
        with av.open(self._path) as container:
            stream = container.streams.video[0]
            yield stream, [(bytes(packet), packet.is_keyframe) for packet in container.demux(stream) if packet.size]

    def _decode_corrupted(self, faults, directory) -> Iterator[FrameBatch]:
        path = directory / "corrupted.mp4"
        with self._read_packets() as (source, packets), av.open(path, "w") as container:
            stream = container.add_stream_from_template(source)
            for index, source_index in enumerate(faults.source_indexes):
                if source_index is not None:
                    packet = av.Packet(packets[source_index][0])
                    packet.stream, packet.time_base = stream, source.time_base
                    packet.pts = packet.dts = round(index / FPS / source.time_base)
                    packet.is_keyframe = packets[source_index][1]
                    container.mux(packet)
        if faults.has_poses:
            shutil.copy(self._path.with_suffix(".SRT"), path.with_suffix(".SRT"))
        return _decode_file(path, faults.analysis_fps)

    def _sample_live(self, faults) -> Iterator[FrameBatch]:
        sampler, previous, batches = LiveSampler(FEED, "live", faults.analysis_fps), None, []
        poses = load_flight_log(str(self._path), TelemetrySettings()).poses if faults.has_poses else ()
        with self._read_packets() as (source, packets):
            is_slow = not any(faults.source_indexes[index] for index in range(1, FPS))
            codec_parameters = CodecParameters.from_stream(source, 1.0 if is_slow else 1 / FPS)
        for index, source_index in enumerate(faults.source_indexes):
            if source_index is not None:
                data, is_keyframe = packets[source_index]
                segment = StreamSegment(
                    codec_parameters, (Packet(index / FPS, is_keyframe, data),), poses[index : index + 2 * FPS]
                )
                batches += sampler.decode_segment(segment, index in faults.overloaded_indexes)
        for batch in [*batches, *sampler.finish()]:
            yield replace(batch, previous=previous)
            if batch.images:
                previous = batch.images[-1], batch.window.frames[-1].time_s


def _decode_file(path, fps):
    def open_file(source):
        return Path(source).open("rb")

    clips, _ = plan_clips(Feed(FEED, (str(path),)), fps, TelemetrySettings(), open_file)
    for clip in clips:
        yield from decode_clip(clip, open_file)


def _hash_image(image):
    return zlib.crc32(np.ascontiguousarray(image.y))


def _find_unreported_intervals(faults, windows):
    """The faulty intervals that unsearched windows do not cover, but for one window at each end."""
    # A window holds whole frame intervals, so at 3 frames a second it can last two thirds of a second.
    margin_s = math.ceil(WINDOW_S / faults.frame_interval_s - 1e-6) * faults.frame_interval_s + 0.01
    gaps = [(window.start_s, window.end_s) for window in windows if window.unsearched_reason]
    return [
        (start_s, end_s)
        for start_s, end_s in faults.faulty_intervals_s
        if sum(max(min(end_s - margin_s, stop) - max(start_s + margin_s, start), 0) for start, stop in gaps)
        < end_s - start_s - 2 * margin_s - 0.01
    ]

"""Flies short simulated passes over pasted targets, and records which of them become contacts."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np

from ...connectors.media.video import to_yuv_image
from ...schemas.detection import Surface
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ...schemas.pod import MIN_TARGET_SIZE_PX, TargetKind
from ...schemas.scan import ScanSettings
from ...schemas.window import WINDOW_S, Frame, ImageConditions, Window
from ..detector.stages import run_stages
from ..image_quality.conditions import measure_conditions
from ..model import Model
from ..simulation.camera import SimulatedCamera, simulate_camera
from ..simulation.config import SimulationConfig
from ..simulation.sampling import Rng, sample_choice, sample_log_uniform
from ..simulation.sea import Sea
from ..tracking import Tracker, TrackerConfig
from ..tracking.state import TrackerHistory
from ..training.augmentation.geometric import Photo
from ..training.datasets.mot import MotBox
from .individuals import Population
from .targets import PastedTarget, match_targets, paste_targets, place_target, scatter_positions

FPS = ScanSettings.fps
FRAME_SIZE = 640, 360
DURATION_S = 7  # of a pass
FRAME_COUNT = round(DURATION_S * FPS)
SEA_STATES = 0, 2, 4, 6  # the others are left for validation
SIZE_RANGES_PX: dict[TargetKind, tuple[float, float]] = {"person": (MIN_TARGET_SIZE_PX, 56), "boat": (12, 64)}
BOAT_FRACTION = 0.12  # of the targets
SPACING_PX = 140  # about twelve targets a frame, which leaves half of the verifier's budget to clutter
CROSSING_RANGE_S = 2, 9  # the time in which the sea crosses the frame
REAL_WATER_FRACTION = 0.2  # of the flights; the others are over a generated sea
REPEAT_FRACTION = 0.3  # of the flights over a generated sea, which pass over their targets twice
# The flights take these in turn, so that each is measured at every sea state. The length is coprime to SEA_STATES's.
DEGRADATIONS = None, "blur", None, "haze", None, "dim", None
CONDITION_SAMPLE_COUNT = 3  # frames of a pass; one frame's clutter depends on the whitecaps that it happens to show
PHOTO_FRACTION = 0.3  # of the flights, whose first frame is also searched as a photo
CRF_RANGE = 18, 28  # of H.264; higher compresses more
HAZE_LEVEL = 190

Filming = Callable[[Iterable[np.ndarray]], Iterator[YuvImage]]


class Trial(NamedTuple):
    """The outcome of one pass over one target."""

    kind: TargetKind
    scene: str
    individual: str
    flight_index: int
    target_index: int  # in its flight; two trials in video that share both indices are two passes over one target
    size_px: float
    conditions: ImageConditions
    frame_count: int  # 0 for a photo
    is_found: bool
    is_found_at_low_sensitivity: bool


class TrialRunner:
    """Runs the detector's stages and the tracker, as a scan does. `water_photos` are seen from above."""

    def __init__(self, model: Model, populations: dict[TargetKind, Population], water_photos: Sequence[Photo]) -> None:
        self._populations, self._water_photos = populations, water_photos
        self._analyze = functools.partial(
            run_stages, config=model.config, get_engine=functools.cache(model.load_engine), stages=model.stages
        )
        levels = ("normal", "low")
        self._thresholds = [ScanSettings(sensitivity=level).get_threshold(model.card.threshold) for level in levels]

    def run_flight(self, flight_index: int) -> list[Trial]:
        """Returns the trials of one random flight. Water that a scan would report as unsearched yields none."""
        rng = np.random.default_rng(flight_index)
        is_real = self._water_photos and rng.random() < REAL_WATER_FRACTION
        pass_count = 1 if is_real or rng.random() > REPEAT_FRACTION else 2  # a photo's waves would not change
        camera = _simulate_passes(rng, SEA_STATES[flight_index % len(SEA_STATES)], pass_count)
        draw_sea = _tile_photo(sample_choice(rng, self._water_photos), camera) if is_real else Sea(rng, camera).draw
        targets = self._place_targets(rng, camera)
        film = _sample_filming(rng, DEGRADATIONS[flight_index % len(DEGRADATIONS)])
        conditions = _measure_sea_conditions(draw_sea, film)

        def render_frame(index: int) -> np.ndarray:
            paste_targets(frame := draw_sea(index), targets, index)
            return frame

        def collect_trials(windows: list[Window]) -> list[Trial]:
            searched = [
                frame.number - 1 for window in windows if not window.unsearched_reason for frame in window.frames
            ]
            history = _estimate_steady_history(windows, self._thresholds[0])
            found = [
                match_targets(_track_contacts(windows, threshold, history), targets) for threshold in self._thresholds
            ]
            return [
                Trial(
                    *(target.individual.kind, target.individual.scene, target.individual.name, flight_index, index),
                    *(float(target.sizes_px.mean()), conditions, 0 if windows[0].is_photo else frame_count),
                    *(index in indices for indices in found),
                )
                for index, target in enumerate(targets)
                if (frame_count := int(target.is_in_view[searched].sum()))
            ]

        trials = []
        for first_index in range(0, camera.config.frame_count, FRAME_COUNT):
            images = list(film(map(render_frame, range(first_index, first_index + FRAME_COUNT))))
            trials += collect_trials(self._analyze_video(images, first_index))
            if trials and not first_index and rng.random() < PHOTO_FRACTION:
                window = Window("", "", 0, 0, 0, *FRAME_SIZE, (Frame(1, 0),), is_photo=True)
                trials += collect_trials([self._analyze(FrameBatch(window, (images[0],))).window])
        return trials

    def _place_targets(self, rng: Rng, camera: SimulatedCamera) -> list[PastedTarget]:
        targets, meters_per_px = [], camera.config.meters_per_px
        for position_m in scatter_positions(rng, camera, SPACING_PX * meters_per_px):
            kind: TargetKind = "boat" if rng.random() < BOAT_FRACTION else "person"
            kind = kind if kind in self._populations else next(iter(self._populations))
            size_m = sample_log_uniform(rng, *SIZE_RANGES_PX[kind]) * meters_per_px
            targets.append(place_target(rng, camera, self._populations[kind], position_m, size_m))
        return [target for target in targets if target.is_in_view.any()]

    def _analyze_video(self, images: Iterable[YuvImage], first_index: int) -> list[Window]:
        windows, previous = [], None
        for sequence, numbered_images in enumerate(itertools.batched(enumerate(images), round(FPS * WINDOW_S))):
            frames = tuple(Frame(first_index + index + 1, index / FPS) for index, _ in numbered_images)
            window = Window("", "", sequence, sequence * WINDOW_S, (sequence + 1) * WINDOW_S, *FRAME_SIZE, frames)
            batch = FrameBatch(window, tuple(image for _, image in numbered_images), previous)
            windows.append(self._analyze(batch).window)
            previous = batch.images[-1], frames[-1].time_s
        return windows


def _simulate_passes(rng: Rng, sea_state: int, pass_count: int) -> SimulatedCamera:
    """Returns a camera that flies one track `pass_count` times in succession, while the sea goes on changing."""
    width, height = FRAME_SIZE
    meters_per_px = SimulationConfig(width=width, height=height, pitch_deg=-90).meters_per_px
    config = SimulationConfig(
        seconds=DURATION_S * pass_count,
        width=width,
        height=height,
        fps=FPS,
        sea_state=sea_state,
        speed_mps=height * meters_per_px / sample_log_uniform(rng, *CROSSING_RANGE_S),
        pitch_deg=-90,
    )
    camera, indices = simulate_camera(rng, config), np.arange(config.frame_count) % FRAME_COUNT
    return replace(
        camera,
        positions_m=camera.positions_m[indices],
        angles_deg=camera.angles_deg[indices],
        homographies=camera.homographies[indices],
    )


def _tile_photo(photo: Photo, camera: SimulatedCamera) -> Callable[[int], np.ndarray]:
    """Returns a function that draws a frame of a sea made of mirrored copies of `photo`, without its objects."""
    mask = np.zeros(photo.size[::-1], np.uint8)
    for label in photo.labelled.labels:
        cv2.rectangle(mask, tuple(map(round, label.box)), 255, cv2.FILLED)
    water = cv2.inpaint(photo.pyramid[0], cv2.dilate(mask, np.ones((9, 9), np.uint8)), 3, cv2.INPAINT_TELEA)
    to_sea = np.linalg.inv(camera.homographies[0])
    return lambda index: cv2.warpPerspective(
        water, camera.homographies[index] @ to_sea, FRAME_SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def _sample_filming(rng: Rng, degradation: str | None) -> Filming:
    """Returns a function that applies one flight's blur, haze or poor light, and video compression to BGR frames."""
    sigma_px = rng.uniform(0.5, 2) * (degradation == "blur")
    contrast = sample_log_uniform(rng, 0.25, 0.8) if degradation in ("haze", "dim") else 1
    veil, crf = HAZE_LEVEL * (1 - contrast) * (degradation == "haze"), rng.integers(*CRF_RANGE)

    def film(frames: Iterable[np.ndarray]) -> Iterator[YuvImage]:
        encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
        encoder.width, encoder.height, encoder.pix_fmt = *FRAME_SIZE, "yuv420p"
        encoder.time_base, encoder.thread_count, decoder.thread_count = 1 / Fraction(FPS), 1, 1
        encoder.options = {"preset": "superfast", "tune": "zerolatency", "crf": str(crf)}  # one packet for each frame
        for bgr in frames:
            blurred = cv2.GaussianBlur(bgr, (2 * math.ceil(3 * sigma_px) + 1,) * 2, sigma_px)
            degraded = np.asarray(cv2.convertScaleAbs(blurred, alpha=contrast, beta=veil), np.uint8)
            (packet,) = encoder.encode(av.VideoFrame.from_ndarray(degraded, "bgr24"))
            yield from map(to_yuv_image, decoder.decode(packet))

    return film


def _measure_sea_conditions(draw_sea: Callable[[int], np.ndarray], film: Filming) -> ImageConditions:
    """Returns the median conditions of a pass, without its targets, which would count as clutter."""
    indices = np.linspace(0, FRAME_COUNT - 2, CONDITION_SAMPLE_COUNT, dtype=int).tolist()
    # The second frame of each pair is a predicted frame, as most of a video's are.
    images = [list(film(map(draw_sea, (index, index + 1))))[-1] for index in indices]
    return ImageConditions(*np.median(np.array(list(map(measure_conditions, images))), axis=0).tolist())


def _estimate_steady_history(windows: Sequence[Window], threshold: float) -> TrackerHistory:
    """Returns the tracker's history after a long flight over this sea. It confirms more slowly amid whitecaps."""
    tracker = Tracker("", TrackerConfig(threshold))
    for window in windows:
        tracker.step(window)
    tracker.finish()
    memory_s = tracker.config.score.transient_memory_s
    transient_count = tracker.history.transient_count / -math.expm1(-DURATION_S / memory_s)
    return TrackerHistory(scene_duration_s=memory_s, transient_count=transient_count)


def _track_contacts(windows: Sequence[Window], threshold: float, history: TrackerHistory) -> list[MotBox]:
    """Returns the detections of the confirmed tracks."""
    tracker = Tracker("", TrackerConfig(threshold), history=history)
    events = [event for window in windows for event in tracker.step(window)] + tracker.finish()
    confirmed_ids = {event.track for event in events if event.is_contact}
    return [
        MotBox(detection.frame, event.track, detection.box)
        for event in events
        if event.track in confirmed_ids and (detection := event.detection) and detection.surface is Surface.WATER
    ]

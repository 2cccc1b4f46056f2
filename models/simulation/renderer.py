"""Renders simulated flights: frames, ground truth and video files."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from ...schemas.detection import Box
from .camera import simulate_camera, to_degrees
from .config import SimulationConfig
from .dji_srt import render_dji_srt
from .ground_truth import GroundTruth, GroundTruthBox, GroundTruthFrame, GroundTruthObject
from .placement import SimulatedObject, place_objects
from .sea import Sea


def compute_ground_truth(config: SimulationConfig) -> GroundTruth:
    """Returns a flight's ground truth without rendering it."""
    return Scene(config).truth


def render_flight(config: SimulationConfig) -> Iterator[tuple[np.ndarray, GroundTruthFrame]]:
    """Yields each BGR frame with its ground truth."""
    scene = Scene(config)
    return zip(scene.render_frames(), scene.truth.frames, strict=True)


def write_flight(config: SimulationConfig, path: Path | str, sidecar: bool = False) -> GroundTruth:
    """Writes H.264 as a drone does, in the container that the extension names.

    `sidecar` also writes the aircraft's log beside it as a .SRT, with sensor errors absent from the ground truth.
    """
    import av

    scene, rate = Scene(config), Fraction(config.fps).limit_denominator(1001)
    # The color matrix is OpenCV's, and a set number of threads keeps the file the same whatever the core count.
    x264 = f"keyint={max(1, round(rate))}:scenecut=0:bframes=0:cabac=1:colormatrix=smpte170m:threads=2:sliced-threads=0"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "x264-params": x264})
        assert isinstance(stream, av.VideoStream)
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = config.width, config.height, "yuv420p"
        codec.bit_rate = round(config.bits_per_pixel * config.width * config.height * config.fps)
        for index, bgr in enumerate(scene.render_frames()):
            frame = av.VideoFrame.from_ndarray(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), "u1"), "yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if sidecar:
        Path(path).with_suffix(".SRT").write_text(render_dji_srt(scene.sensor_rng, scene.camera), encoding="utf-8")
    return scene.truth


class Scene:
    def __init__(self, config: SimulationConfig) -> None:
        # Separate streams, so that the same seed with other objects flies over the same sea.
        camera_rng, sea_rng, object_rng, self.sensor_rng = np.random.default_rng(config.seed).spawn(4)
        self.camera = simulate_camera(camera_rng, config)
        self.sea = Sea(sea_rng, self.camera)
        self.simulated_objects = place_objects(object_rng, self.camera, self.sea)
        boxes: list[list[GroundTruthBox]] = [[] for _ in range(config.frame_count)]
        objects = []
        for object_id, simulated_object in enumerate(self.simulated_objects, 1):
            for index, box in zip(
                simulated_object.frames, _generate_truth_boxes(config, object_id, simulated_object), strict=True
            ):
                boxes[index].append(box)
            first, last, (east, north) = (
                simulated_object.frames.start + 1,
                simulated_object.frames.stop,
                simulated_object.drift_mps.tolist(),
            )
            position = to_degrees(config, *simulated_object.positions_m[-1].tolist())
            objects.append(GroundTruthObject(object_id, simulated_object.kind, first, last, *position, (east, north)))
        frames = (
            GroundTruthFrame(index + 1, self.camera.get_pose(index), tuple(frame_boxes))
            for index, frame_boxes in enumerate(boxes)
        )
        self.truth = GroundTruth(tuple(objects), tuple(frames))

    def render_frames(self) -> Iterator[np.ndarray]:
        for index, truth in enumerate(self.truth.frames):
            frame = self.sea.draw(index)
            for box in truth.boxes:
                self.simulated_objects[box.id - 1].draw(frame, index)
            yield frame


def _generate_truth_boxes(
    config: SimulationConfig, object_id: int, simulated_object: SimulatedObject
) -> Iterator[GroundTruthBox]:
    clipped = np.clip(simulated_object.corners, 0, (config.width, config.height) * 2)
    sizes = clipped[:, 2:] - clipped[:, :2]
    visible = (
        sizes.prod(axis=1)
        / (simulated_object.corners[:, 2:] - simulated_object.corners[:, :2]).prod(axis=1)
        * simulated_object.opacity
    )
    rows = zip(
        np.hstack([clipped[:, :2], sizes]).tolist(),
        visible.tolist(),
        simulated_object.positions_m.tolist(),
        strict=True,
    )
    for box, visible_fraction, position in rows:
        yield GroundTruthBox(
            object_id, simulated_object.kind, Box(*box), visible_fraction, *to_degrees(config, *position)
        )

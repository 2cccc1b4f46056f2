"""Builds the inputs of benchmarks/real_footage.py from a data directory's drone photos. Each is cached.

A video is a circular pan over one real image, with sensor noise. So it has real clutter, but its waves do not move.
"""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import av
import cv2
import numpy as np
from inputs import create_atomically, encode_video, read_frames, repeat_video

FPS, LOOP_S = 30, 3
BITS_PER_PIXEL = 0.32  # 20 Mbit/s at 1080p30, as on a card
PAN_RADIUS_FRACTION = 0.04  # of the frame's height
NOISE_DEVIATION = 2.0  # in luma levels
CROWD_GRID_SHAPE = 10, 19  # swimmers that are added to the photo's own ten objects
PHOTO_SETS = "seadronessee", "seadronessee_extra"
FULL_HD = 1920, 1080


class Scene(StrEnum):
    EMPTY_SEA = "empty sea"
    OPEN_WATER = "open water"
    CROWD = "200 objects"
    GLINT = "glint"
    SHORE = "shore"


@dataclass(frozen=True)
class RealInputs:
    data_directory: Path
    work_directory: Path

    def build_video(self, scene: Scene, duration_s: int, height: int = 1080) -> Path:
        """Returns a 16:9 H.264 video with no B-frames, so that a scan must decode every frame."""
        width, path = height * 16 // 9, self.work_directory / f"real-{scene.name.lower()}-{height}.mp4"
        bit_rate = str(round(BITS_PER_PIXEL * width * height * FPS))
        encode_video(self._iter_panned_frames(scene, width, height), path, FPS, "libx264", b=bit_rate, bf="0", g="30")
        return repeat_video(path, duration_s // LOOP_S)

    def build_photos(self, count: int) -> Path:
        """Returns a directory of 1080p JPEGs, which cycle through the data's 4K drone photos."""
        if not (directory := self.work_directory / f"real-photos-{count}").exists():
            paths = [
                self.data_directory / name / "images" / image["file_name"]
                for name in PHOTO_SETS
                for image in self._read_labels(name)["images"]
                if image["width"] == 3840
            ]
            images = (cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_2) for path in paths)
            jpegs = itertools.cycle(map(_encode_photo, images))
            with create_atomically(directory) as partial_directory:
                partial_directory.mkdir(exist_ok=True)
                for index, jpeg in zip(range(count), jpegs, strict=False):
                    # A scan skips identical files, so each gets its own bytes after the end-of-image marker.
                    (partial_directory / f"{index:04}.jpg").write_bytes(jpeg + b"%d" % index)
        return directory

    def build_large_photo(self) -> Path:
        """Returns a directory with one 8000×6000 JPEG: a mosaic of the open-water photo at its own resolution."""
        if not (directory := self.work_directory / "real-photo-48mp").exists():
            image = self.load_scene(Scene.OPEN_WATER)
            mosaic = cv2.copyMakeBorder(image, 0, 6000 - image.shape[0], 0, 8000 - image.shape[1], cv2.BORDER_REFLECT)
            with create_atomically(directory) as partial_directory:
                partial_directory.mkdir(exist_ok=True)
                (partial_directory / "mosaic.jpg").write_bytes(_encode_photo(mosaic))
        return directory

    def load_scene(self, scene: Scene) -> np.ndarray:
        """Returns the scene's BGR image, which is about 16:9."""
        match scene:
            case Scene.EMPTY_SEA:
                return self._read_photo("seadronessee", "12046.jpg")[720:, :2560]  # below its boat
            case Scene.OPEN_WATER:
                return self._read_photo("seadronessee_extra", "mot_47281.jpg")  # six swimmers and two boats
            case Scene.CROWD:
                return self._add_swimmers("seadronessee", "7984.jpg")
            case Scene.GLINT:
                return self._read_photo("seadronessee", "4822.jpg")
            case Scene.SHORE:
                return next(read_frames(self.data_directory / "clips" / "beach.mp4")).to_ndarray(format="bgr24")

    def _read_photo(self, set_name: str, file_name: str) -> np.ndarray:
        if (image := cv2.imread(str(path := self.data_directory / set_name / "images" / file_name))) is None:
            raise FileNotFoundError(path)
        return image

    def _read_labels(self, set_name: str) -> dict:
        return json.loads((self.data_directory / set_name / "labels.json").read_bytes())

    def _add_swimmers(self, set_name: str, file_name: str) -> np.ndarray:
        """Returns the photo with copies of its own swimmers on a jittered grid."""
        original, labels = self._read_photo(set_name, file_name), self._read_labels(set_name)
        image_id = next(image["id"] for image in labels["images"] if image["file_name"] == file_name)
        person_id = next(category["id"] for category in labels["categories"] if category["name"] == "person")
        boxes = [
            np.array(label["bbox"], int)
            for label in labels["annotations"]
            if (label["image_id"], label["category_id"]) == (image_id, person_id)
        ]
        patches = [original[y - 16 : y + height + 16, x - 16 : x + width + 16] for x, y, width, height in boxes]
        image, random = original.copy(), np.random.default_rng(0)
        rows, columns = (np.linspace(0.1, 0.9, count) * side for count, side in zip(CROWD_GRID_SHAPE, image.shape))  # noqa: B905
        for (y, x), patch in zip(itertools.product(rows, columns), itertools.cycle(patches)):
            center = int(x + random.uniform(-30, 30)), int(y + random.uniform(-30, 30))
            top, left = center[1] - 64, center[0] - 64
            target, mask = image[top : top + 128, left : left + 128], np.full(patch.shape[:2], 255, np.uint8)
            target[:] = cv2.seamlessClone(patch, target, mask, (64, 64), cv2.NORMAL_CLONE)
        return image

    def _iter_panned_frames(self, scene: Scene, width: int, height: int) -> Iterator[av.VideoFrame]:
        """Yields `LOOP_S` seconds of frames. The pan ends where it starts, so the video can be repeated."""
        radius_px = round(PAN_RADIUS_FRACTION * height)
        size = width + 2 * radius_px, height + 2 * radius_px
        image = cv2.resize(
            self.load_scene(scene), size, interpolation=cv2.INTER_CUBIC if height > 1080 else cv2.INTER_AREA
        )
        random = np.random.default_rng(0)
        noise = random.normal(0, NOISE_DEVIATION, (height + 64, width)).round().astype(np.int8)
        for angle in np.linspace(0, 2 * np.pi, FPS * LOOP_S, endpoint=False):
            left, top = (round(radius_px * (1 + offset)) for offset in (np.cos(angle), np.sin(angle)))
            planes = cv2.cvtColor(image[top : top + height, left : left + width], cv2.COLOR_BGR2YUV_I420)
            planes[:height] = cv2.add(planes[:height], noise[random.integers(64) :][:height], dtype=cv2.CV_8U)
            yield av.VideoFrame.from_ndarray(planes, format="yuv420p")


def _encode_photo(image: np.ndarray | None) -> bytes:
    assert image is not None
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()

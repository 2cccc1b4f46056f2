"""Converts an image to a network's input as its exporter's own library does, and maps boxes back to the image."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

LETTERBOX_LEVEL = 114  # Ultralytics pads with this gray
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Resize(Enum):
    LETTERBOX = auto()  # keeps the aspect ratio, and centers the image on gray
    PAD = auto()  # keeps the aspect ratio, and pads with zeros at the right and the bottom
    STRETCH = auto()
    SHORTEST_EDGE = auto()  # keeps the aspect ratio: `height` limits the shorter side, and `width` the longer


class NetworkImage(NamedTuple):
    tensor: np.ndarray  # float32 RGB of shape (1, 3, height, width)
    offset: tuple[int, int]  # of the image in the tensor, x then y
    scale: tuple[float, float]  # tensor pixels for each image pixel, x then y

    @property
    def size(self) -> tuple[int, int]:
        """The tensor's width and height."""
        return self.tensor.shape[3], self.tensor.shape[2]

    def to_image_pixels(self, xyxy: np.ndarray) -> np.ndarray:
        return (xyxy - np.tile(self.offset, 2)) / np.tile(self.scale, 2)


@dataclass(frozen=True)
class Preprocessing:
    resize: Resize
    width: int
    height: int
    stride: int | None = None  # for a dynamic input: a letterbox extends only to a multiple of it
    rescale_factor: float = 1 / 255
    mean: tuple[float, ...] = (0, 0, 0)
    std: tuple[float, ...] = (1, 1, 1)

    def prepare_image(self, bgr: np.ndarray) -> NetworkImage:
        size = np.array(bgr.shape[1::-1])
        width, height = self._compute_resized_size(size)
        rgb, left, top = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), 0, 0
        if self.resize is Resize.LETTERBOX:
            padding = self.width - width, self.height - height
            columns, rows = (length % (self.stride or math.inf) for length in padding)
            left, top = int(columns // 2), int(rows // 2)
            borders = top, int(rows) - top, left, int(columns) - left
            gray = (LETTERBOX_LEVEL,) * 3
            rgb = cv2.copyMakeBorder(cv2.resize(rgb, (width, height)), *borders, cv2.BORDER_CONSTANT, value=gray)
        else:  # Pillow's filter widens as the image shrinks, as in these models' training; OpenCV's does not
            rgb = np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling.BILINEAR))
        tensor = np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], np.float32)
        mean, std = np.array([self.mean, self.std], np.float32)[..., None, None]
        tensor *= self.rescale_factor / std
        tensor -= mean / std
        if self.resize is Resize.PAD:
            tensor = np.pad(tensor, ((0, 0), (0, 0), (0, self.height - height), (0, self.width - width)))
        return NetworkImage(tensor, (left, top), (width / size[0], height / size[1]))

    def _compute_resized_size(self, size: np.ndarray) -> list[int]:
        if self.resize is Resize.STRETCH:
            return [self.width, self.height]
        long_and_short = np.sort(size)[::-1] if self.resize is Resize.SHORTEST_EDGE else size
        scale = min(np.divide((self.width, self.height), long_and_short))
        return (size * scale).round().clip(1).astype(int).tolist()

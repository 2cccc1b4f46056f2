"""A small solid model made of tubes, faces and blocks, and its image from any direction.

Models are in meters or any other unit: x forward, y to the side, z up from the water.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..sampling import Rng
from ..textures import make_cloud_texture, sample_texture


@dataclass(frozen=True)
class _Part:
    points: np.ndarray
    color: np.ndarray
    radius: float = 0  # of a tube along the points; 0 fills their outline
    alpha: float = 1
    convex: bool = False


def lift_outline(outline: ArrayLike, z: float) -> np.ndarray:
    points_2d = np.asarray(outline, float)
    return np.column_stack([points_2d, np.full(len(points_2d), z)])


def make_rectangle(x: float, y: float, length: float, width: float) -> np.ndarray:
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (length / 2, width / 2) + (x, y)


def make_oval(length: float, width: float, corner_count: int = 20) -> np.ndarray:
    angles = np.linspace(0, math.tau, corner_count + 1)
    return np.column_stack([np.cos(angles) * length / 2, np.sin(angles) * width / 2])


@dataclass
class Mesh:
    """Parts are painted in the order they were added, so build from the bottom up."""

    parts: list[_Part] = field(default_factory=list)

    @property
    def size(self) -> float:
        """The side of a square with the area of its box, seen from above."""
        points = np.vstack([part.points[:, :2] for part in self.parts])
        return math.sqrt((np.ptp(points, axis=0) + 2 * max(part.radius for part in self.parts)).prod())

    def add_tube(self, points: ArrayLike, radius: float, color: np.ndarray, alpha: float = 1) -> None:
        """Adds a capsule through the points, or a ball at a single point."""
        self.parts.append(_Part(np.array(points, float, ndmin=2), color, radius, alpha))

    def add_face(self, points: ArrayLike, color: np.ndarray, alpha: float = 1) -> None:
        self.parts.append(_Part(np.asarray(points, float), color, alpha=alpha))

    def add_block(
        self, outline: np.ndarray, low: float, high: float, side: np.ndarray, top: np.ndarray, flare: float = 1
    ) -> None:
        """Adds a convex outline raised from `low` to `high`, `flare` times as wide at the top as at the foot."""
        top_face, center = lift_outline(outline, high), outline.mean(axis=0)
        bottom_face = lift_outline(center + (outline - center) / flare, low)
        self.parts += [_Part(np.vstack([bottom_face, top_face]), side * 0.72, convex=True), _Part(top_face, top)]

    def draw(self, rng: Rng, size_px: float, heading: float, elevation: float) -> np.ndarray:
        """Returns a tightly cropped BGRA image, seen from `elevation` radians above the horizon."""
        c, s, up = math.cos(heading), math.sin(heading), math.sin(elevation)
        view = np.array([[c, s * up], [-s, c * up], [0, -math.cos(elevation)]])
        counts = [len(part.points) for part in self.parts]
        points_2d = np.vstack([part.points for part in self.parts]) @ view
        radii = np.repeat([part.radius for part in self.parts], counts)[:, None]
        low = (points_2d - radii).min(axis=0)
        span = (points_2d + radii).max(axis=0) - low
        width, height = (max(2, round(side)) for side in span * size_px / math.sqrt(span.prod()))

        supersampling = 1 if size_px > 130 else max(2, round(64 / size_px))  # for anti-aliased edges
        canvas = np.zeros((height * supersampling, width * supersampling, 4), np.uint8)
        zoom = np.array([width, height]) * supersampling / span
        pixels = np.round((points_2d - low) * zoom - 0.5).astype(np.int32)
        light = np.array([rng.uniform(-0.3, 0.3), -0.25])
        for part, end in zip(self.parts, np.cumsum(counts), strict=True):
            _draw_part(canvas, part, pixels[end - len(part.points) : end], part.radius * zoom.min(), light)
        if any(part.alpha < 1 for part in self.parts):
            canvas = _refract(rng, canvas)
        canvas = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
        return _add_texture_and_crop(rng, cv2.GaussianBlur(canvas, (3, 3), 0.6) if supersampling == 1 else canvas)


def _draw_part(canvas: np.ndarray, part: _Part, pixels: np.ndarray, radius_px: float, light: np.ndarray) -> None:
    def compute_bgra(shade: float) -> list[float]:
        return [*(part.color * (shade * part.alpha)).tolist(), 255 * part.alpha]

    if not part.radius:
        cv2.fillPoly(canvas, [cv2.convexHull(pixels) if part.convex else pixels], compute_bgra(1))
        return
    line = np.vstack([pixels, pixels[-1:]])
    cv2.polylines(canvas, [line], False, compute_bgra(0.78), max(1, round(2 * radius_px)))
    cv2.polylines(
        canvas, [line + (light * radius_px).astype(np.int32)], False, compute_bgra(1), max(1, round(1.3 * radius_px))
    )


def _refract(rng: Rng, canvas: np.ndarray) -> np.ndarray:
    """Distorts the canvas, as ripples refract what is under them."""
    y, x = np.indices(canvas.shape[:2], np.float32)
    size_px = math.sqrt(x.size)
    displacement_px = size_px * rng.uniform(0, 0.022)
    dx, dy = (sample_texture(rng, make_cloud_texture(2.0), x.shape, size_px * 0.3) * displacement_px for _ in range(2))
    return cv2.remap(canvas, x + dx, y + dy, cv2.INTER_LINEAR)


def _add_texture_and_crop(rng: Rng, premultiplied: np.ndarray) -> np.ndarray:
    """Adds noise to the flat colors and to the alpha of submerged parts, and crops to the opaque area."""
    image = cv2.cvtColor(premultiplied, cv2.COLOR_mRGBA2RGBA)
    alpha = image[..., 3].astype(np.float32) / 255
    noise = sample_texture(
        rng, make_cloud_texture(2.0), alpha.shape, max(3, math.sqrt(alpha.size) * rng.uniform(0.15, 0.5))
    )
    shade = 1 + noise * rng.uniform(0.02, 0.11)
    gain = cv2.merge([shade, shade, shade, 1 + np.clip(noise, -1.5, 2) * (1 - alpha) * 0.35])
    image = cv2.multiply(image, gain, dtype=cv2.CV_8U)
    left, top, width, height = cv2.boundingRect(image[..., 3].copy())
    return image[top : top + height, left : left + width].copy()

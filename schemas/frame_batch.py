"""One window's decoded frames: the element of the fused detection stage. It never crosses a shuffle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .detection import Detection, Sighting
from .image import YuvImage
from .unsearched import UnsearchedReason
from .window import Window


@dataclass(frozen=True)
class FrameBatch:
    window: Window
    images: tuple[YuvImage, ...] = ()  # one for each of the window's frames
    previous: tuple[YuvImage, float] | None = None  # the last frame analyzed before them, and its time
    detections: tuple[Detection, ...] = ()
    tiles: tuple[Sequence[Any], ...] = ()  # each image's network inputs, between SplitIntoTiles and the network
    scene: Any = None  # the dense detector's view of the whole image, between its two stages

    @property
    def size_bytes(self) -> int:
        return sum(image.y.size * 3 // 2 for image in self.images)

    def get_image(self, frame: int) -> YuvImage:
        return self.images[[candidate.number for candidate in self.window.frames].index(frame)]

    def with_detections(self, detections: list[Detection]) -> "FrameBatch":
        return replace(self, detections=(*self.detections, *detections))

    def with_sightings(self, sightings: list[Sighting]) -> "FrameBatch":
        return replace(self, window=replace(self.window, sightings=tuple(sightings)))

    def mark_unsearched(self, reason: UnsearchedReason | None, detail: str | None = None) -> "FrameBatch":
        """Marks the window as not searched. An earlier reason takes precedence."""
        if self.window.unsearched_reason is UnsearchedReason.TOO_HIGH:
            return replace(self, window=replace(self.window, masked_reason=self.window.masked_reason or reason))
        if reason is None or self.window.unsearched_reason:
            return self
        return replace(self, window=replace(self.window, unsearched_reason=reason, unsearched_detail=detail))

"""The parameters of a simulated flight."""

import itertools
import math
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from ...schemas.errors import InvalidSettingError
from .ground_truth import MIN_VIEW_S, Route


@dataclass(frozen=True)
class SimulationConfig:
    """The parameters of a simulated flight. Equal parameters give identical frames.

    A size in pixels is the square root of the box's area in one frame; perspective changes it as the camera passes.
    """

    seed: int = 0
    seconds: float = 20
    width: int = 1280
    height: int = 720
    fps: float = 30
    sea_state: float = 3  # 0 is glassy, 3 has scattered whitecaps, 6 is very rough
    people: int = 3
    boats: int = 1
    debris: int = 2
    person_px: tuple[float, float] = (8, 40)
    boat_px: tuple[float, float] = (35, 110)
    debris_px: tuple[float, float] = (12, 45)
    min_contrast: float = 40  # gray levels from the sea, in some channel, over a tenth of each object
    novel_debris: bool = False  # shapes that training never sees
    path: Route = "straight"
    speed_mps: float = 7
    height_m: float = 60
    pitch_deg: float = -70  # -90 is straight down
    focal_mm: float = 24  # 35 mm equivalent
    latitude: float = 43.2  # where it starts
    longitude: float = 7.6
    started_at: datetime = datetime(2026, 6, 14, 10, 30)
    bits_per_pixel: float = 0.3  # 19 Mbit/s at 1080p30
    crab_deg: float = 0  # the camera's yaw minus the course, as when the aircraft points into a crosswind
    waypoints_m: tuple[tuple[float, float], ...] = ()  # east and north of `latitude` and `longitude`; replaces `path`

    def __post_init__(self) -> None:
        positive = (self.seconds, self.fps, self.height_m, self.focal_mm, self.bits_per_pixel)
        if not all(0 < value < math.inf for value in positive) or self.frame_count < 1:
            raise InvalidSettingError(
                "A simulated flight needs a length, frame rate, height, focal length and bit rate above 0"
            )
        counts, sizes = (self.people, self.boats, self.debris), (self.person_px, self.boat_px, self.debris_px)
        top_deg = self.pitch_deg + math.degrees(math.atan(self.height / 2 / self.focal_px)) if self.width else 0
        requirements = {
            "an even width and height of 64 px or more": all(n >= 64 and n % 2 == 0 for n in (self.width, self.height)),
            "a seed and counts of 0 or more": min(self.seed, *counts) >= 0,
            "size ranges that run from low to high, from 4 px": all(4 <= low <= high for low, high in sizes),
            "a sea state from 0 to 6": 0 <= self.sea_state <= 6,
            "a path of hover, straight or search": self.path in get_args(Route),
            "a speed above 0, unless it hovers": self.speed_mps > 0 or self.path == "hover",
            "no waypoints, or two or more without a repeat in succession": len(self.waypoints_m) != 1
            and all(first != last for first, last in itertools.pairwise(self.waypoints_m)),
            "a pitch from -90° that keeps the image 15° below the horizon": self.pitch_deg >= -90 and top_deg <= -15,
            "a latitude within 85° of the equator": abs(self.latitude) <= 85,
            f"{MIN_VIEW_S:g} s or more to show an object": self.seconds >= MIN_VIEW_S or not any(counts),
        }
        for requirement, is_met in requirements.items():
            if not is_met:
                raise InvalidSettingError(f"A simulated flight needs {requirement}")

    @property
    def frame_count(self) -> int:
        return round(self.seconds * self.fps)

    @property
    def focal_px(self) -> float:
        return self.width * self.focal_mm / (math.hypot(36, 24) * 4 / 5)  # a 4:3 sensor with the film's diagonal

    @property
    def fov_deg(self) -> float:
        return math.degrees(2 * math.atan(self.width / 2 / self.focal_px))

    @property
    def meters_per_px(self) -> float:
        """The horizontal ground sample distance at the image center."""
        return self.height_m / math.sin(math.radians(-self.pitch_deg)) / self.focal_px

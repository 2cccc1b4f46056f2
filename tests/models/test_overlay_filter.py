"""The overlay filter drops burnt-in flight data, and keeps floating objects even if they are stationary."""

import cv2
import numpy as np
import pytest

from seaspot.models.overlay_filter import filter_overlay
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.window import Frame, Motion, Window

WHITE, RED = (255, 255, 255), (30, 30, 255)


def draw_text(bgr, step):
    cv2.putText(bgr, f"H 40.{step}m", (24, 66), cv2.FONT_HERSHEY_SIMPLEX, 0.6, WHITE, 1, cv2.LINE_AA)


def draw_crosshair(bgr, _):
    cv2.drawMarker(bgr, (64, 60), WHITE, cv2.MARKER_CROSS, 24, 2)


def make_disk_drawer(color, shift_px=0.0, x=70):
    """Returns a drawing function for a disk that moves `shift_px` between frames."""
    return lambda bgr, step: cv2.circle(bgr, (round(16 * (x + step * shift_px)), 1024), 96, color, -1, cv2.LINE_AA, 4)


def draw_swimmer_under_crosshair(bgr, step):
    make_disk_drawer(RED, 0.5)(bgr, step)
    draw_crosshair(bgr, step)


def passes_filter(draw, pan_px, noise_level=4, x=66):
    """Filters three frames of water with `noise_level` levels of change, and a pan of `pan_px` between frames."""
    random, frames, images = np.random.default_rng(0), [], []
    for step in range(3):
        ripples = cv2.GaussianBlur(random.normal(0, 4 * noise_level, (128, 128, 1)), (0, 0), 1.5)
        bgr = (ripples.reshape(128, 128, 1) + np.array([110, 80, 40])).astype(np.uint8)
        draw(bgr, step)
        images.append(YuvImage.from_bgr(bgr))
        frames.append(Frame(step + 1, step / 6, Motion((1, 0, pan_px, 0, 1, 0), is_reliable=True)))
    box = Box(22, 50, 84, 20) if draw is draw_text else Box.from_center(x, 62, 26, 26)
    sighting = Sighting(tuple(Detection(frame.number, box, 0.9, "person") for frame in frames), 1)
    window = Window("", "", 0, 0, 0.5, frames=tuple(frames), sightings=(sighting,))
    return bool(filter_overlay(FrameBatch(window, tuple(images))).window.sightings)


@pytest.mark.parametrize("pan_px", [0, 10])
@pytest.mark.parametrize("draw", [draw_text, draw_crosshair])
def test_filter_overlay_drops_white_text_and_lines(draw, pan_px):
    assert not passes_filter(draw, pan_px)


def test_filter_overlay_drops_colored_icon_only_at_the_border():
    assert not passes_filter(make_disk_drawer(RED, x=113), pan_px=10, x=113)
    assert passes_filter(make_disk_drawer(RED), pan_px=10)


@pytest.mark.parametrize("color", [WHITE, RED])
def test_filter_overlay_keeps_stationary_object_under_hovering_camera(color):
    assert passes_filter(make_disk_drawer(color), pan_px=0)


@pytest.mark.parametrize(
    "draw", [make_disk_drawer(WHITE, 0.5), make_disk_drawer(RED, 0.5), draw_swimmer_under_crosshair]
)
@pytest.mark.parametrize("pan_px", [0, 10])
def test_filter_overlay_keeps_object_that_the_camera_tracks(draw, pan_px):
    assert passes_filter(draw, pan_px)


def test_filter_overlay_keeps_sightings_in_a_frozen_image():
    assert passes_filter(draw_crosshair, pan_px=0, noise_level=0)

"""An appearance descriptor for thumbnails that does not depend on the camera's heading."""

import colorsys
import io

import numpy as np
from PIL import Image

from ...schemas.contact import BestDetection
from ...schemas.image import find_frame_region

SIDE_PX = 48
FOREGROUND_FRACTION = 0.25  # of the box: the pixels that differ most from the water
LUMA_WEIGHT = 0.5  # exposure and the sun's direction change luma more than chroma
# Water tints and dilutes an object's color, so a weak blue or green is no color.
MIN_CHROMA, MIN_WATER_HUE_CHROMA = 0.1, 0.25
MAX_DARK_VALUE, MIN_WHITE_VALUE = 0.35, 0.7
HUE_LIMITS_DEG = ((40, "red"), (75, "yellow"), (165, "green"), (285, "blue"), (360, "red"))  # "red" includes orange


def compute_mean_color(jpeg: bytes, evidence: BestDetection) -> np.ndarray:
    """Returns the object's mean weighted luma and chroma (YCbCr), excluding the water around it."""
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("YCbCr").resize((SIDE_PX, SIDE_PX))
    pixels = np.asarray(image, np.float32) * (LUMA_WEIGHT, 1, 1)
    box, scale = evidence.detection.box, SIDE_PX / evidence.thumbnail_box.width
    offsets = abs(np.arange(SIDE_PX) - (SIDE_PX - 1) / 2)
    box_mask = np.outer(offsets <= box.height * scale / 2 + 0.5, offsets <= box.width * scale / 2 + 0.5)
    frame_mask = np.zeros_like(box_mask)
    frame_mask[find_frame_region(evidence.thumbnail_box, SIDE_PX, evidence.width, evidence.height)] = True
    # A box may fill the part of its thumbnail that is inside the frame, or lie outside it.
    inside, around = (
        pixels[mask & frame_mask if (mask & frame_mask).any() else mask] for mask in (box_mask, ~box_mask)
    )
    background_distances = np.linalg.norm(inside - np.median(around, axis=0), axis=1)
    return inside[background_distances >= np.quantile(background_distances, 1 - FOREGROUND_FRACTION)].mean(axis=0)


def classify_color(jpeg: bytes, evidence: BestDetection) -> str:
    """Returns the object's color as "red", "yellow", "green", "blue", "white", "gray" or "dark"."""
    ycbcr = np.round(compute_mean_color(jpeg, evidence) / (LUMA_WEIGHT, 1, 1)).astype(np.uint8)
    rgb = np.asarray(Image.frombytes("YCbCr", (1, 1), ycbcr.tobytes()).convert("RGB"))[0, 0] / 255
    hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
    name = next(name for limit_deg, name in HUE_LIMITS_DEG if 360 * hue <= limit_deg)
    if saturation * value >= (MIN_WATER_HUE_CHROMA if name in ("green", "blue") else MIN_CHROMA):
        return name
    return "dark" if value < MAX_DARK_VALUE else "white" if value >= MIN_WHITE_VALUE else "gray"

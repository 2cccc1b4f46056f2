"""Decodes a photo and applies its EXIF orientation."""

import contextlib
import functools
import io
import re
import warnings
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps

from ...schemas.errors import InputError, UnreadableMediaError
from ...schemas.image import MAX_PIXELS, YuvImage
from ...schemas.unsearched import UnsearchedReason
from .limits import MIN_SIDE_PX, TOO_SMALL_MESSAGE

FORMATS = ["JPEG", "PNG", "TIFF", "HEIF", "WEBP", "BMP", "AVIF"]
DNG_VERSION_TAG = 50706
JPEG_END = b"\xff\xd9"  # appended so that the decoder returns the rows that a truncated file has
DAMAGED_PHOTO_MESSAGE = "the photo is cut off or damaged"
RAW_PHOTO_MESSAGE = "raw photos cannot be read: export it as JPEG or TIFF"
DECODE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError)  # Pillow's decoders raise all of these
STRIP_HEIGHT_PX = 128  # even, so that strips do not share chroma samples
MAX_THERMAL_WIDTH_PX = 1280
RADIOMETRIC_SEGMENT = re.compile(rb"FLIR\0|.{4}IJPEG\0", re.DOTALL)  # FLIR and InfiRay
DJI_PALETTE = re.compile(r"WhiteHot|BlackHot|Fulgurite|IronRed|HotIron|Medical|Arctic|Rainbow|Tint")
# DJI's ImageSource and the Pix4D schema's BandName, as an attribute, an element or a list.
THERMAL_XMP = re.compile(
    rb"""(?:ImageSource|BandName)(?:\s*=\s*["']|>\s*(?:<rdf:\w+>\s*){0,2})(?:Infrared|Thermal|LWIR)"""
)


def open_image(file: BinaryIO | Path) -> Image.Image:
    """Reads the header of a photo in one of `FORMATS`. Raises `DECODE_ERRORS` or `Image.DecompressionBombError`."""
    _register_heif_opener()
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):  # `MAX_PIXELS` applies
        return Image.open(file, formats=FORMATS)


@functools.cache
def _register_heif_opener() -> None:
    pi_heif.register_heif_opener()


def read_photo(file: BinaryIO) -> tuple[YuvImage, str | None]:
    """Returns the upright image, and a message if only part of it could be decoded. Raises `InputError`."""
    with contextlib.suppress(*DECODE_ERRORS):
        return _to_upright_image(_open_within_limits(file)), None
    with contextlib.suppress(*DECODE_ERRORS):
        file.seek(0)
        return _to_upright_image(_open_within_limits(io.BytesIO(file.read() + JPEG_END))), DAMAGED_PHOTO_MESSAGE
    raise UnreadableMediaError(DAMAGED_PHOTO_MESSAGE, UnsearchedReason.DAMAGED)


def has_thermal_metadata(file: BinaryIO) -> bool:
    """Returns whether the header of a photo says that a thermal camera took it."""
    file.seek(0)
    try:
        image = _open_within_limits(file)
    except InputError:  # `read_photo` reports it
        return False
    segments = getattr(image, "applist", ())
    if any(RADIOMETRIC_SEGMENT.match(data) for _, data in segments):
        return True
    with contextlib.suppress(*DECODE_ERRORS):  # damaged EXIF
        exif = image.getexif() if segments else {}  # only a JPEG's, as a PNG would be decoded to find it
        # DJI keeps the sensor's raw values in APP3 segments, and the palette's name in the description.
        if str(exif.get(ExifTags.Base.Make)).startswith("DJI") and (
            (image.width <= MAX_THERMAL_WIDTH_PX and any(name == "APP3" for name, _ in segments))
            or DJI_PALETTE.match(str(exif.get(ExifTags.Base.ImageDescription)))
        ):
            return True
    return bool(THERMAL_XMP.search(image.info.get("xmp") or b""))


def _to_upright_image(image: Image.Image) -> YuvImage:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        # High-bit-depth gray seldom fills its range, and Pillow would clip it to 8 bits.
        values = np.nan_to_num(np.asarray(image, np.float32))
        image = Image.fromarray(cv2.convertScaleAbs(values, alpha=255 / max(float(values.max()), 1e-9)))
    # In strips, the intermediate RGB and BGR copies fit the cache, and do not double a large photo's peak memory.
    strips = [_convert_strip(image, top) for top in range(0, image.height, STRIP_HEIGHT_PX)]
    image.close()
    return YuvImage(*map(np.concatenate, zip(*((strip.y, strip.u, strip.v) for strip in strips), strict=True)))


def _convert_strip(image: Image.Image, top: int) -> YuvImage:
    strip = image.crop((0, top, image.width, min(top + STRIP_HEIGHT_PX, image.height)))
    rgb = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return YuvImage.from_bgr(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


def _open_within_limits(file: BinaryIO) -> Image.Image:
    size_error = UnreadableMediaError(
        f"the photo has more than {MAX_PIXELS // 10**6} megapixels", UnsearchedReason.UNSUPPORTED
    )
    try:
        image = open_image(file)
    except Image.DecompressionBombError as error:
        raise size_error from error
    except DECODE_ERRORS as error:
        raise UnreadableMediaError(
            "not a photo, or its header is damaged" if file.seek(0, 2) else "the file is empty"
        ) from error
    if image.width * image.height > MAX_PIXELS:
        raise size_error
    if min(image.size) < MIN_SIDE_PX:
        raise UnreadableMediaError(TOO_SMALL_MESSAGE, UnsearchedReason.TOO_SMALL)
    if image.format == "TIFF" and DNG_VERSION_TAG in image.getexif():
        raise UnreadableMediaError(RAW_PHOTO_MESSAGE, UnsearchedReason.UNSUPPORTED)
    return image

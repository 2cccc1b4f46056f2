import functools
import io

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image, PngImagePlugin

from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_reader import open_local
from seaspot.connectors.media.photo import has_thermal_metadata
from seaspot.models.image_quality.assessment import assess_frame_batch, assess_image_quality
from seaspot.models.image_quality.usable_region import trace_region
from seaspot.schemas.clip import PhotoClip
from seaspot.schemas.detection import Box
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.pose import Pose
from seaspot.schemas.unsearched import UnsearchedReason as Reason
from seaspot.schemas.window import Frame, Window

WIDTH, HEIGHT = 960, 540


@functools.cache
def make_waves():
    random = np.random.default_rng(0)
    waves = sum(cv2.resize(random.normal(size=(HEIGHT // n, WIDTH // n)), (WIDTH, HEIGHT)) for n in (2, 6, 30))
    return waves / waves.std()


def make_sea(level=100, contrast=20.0, tint=(10, 0, -10)):
    return (level + contrast * make_waves()[..., None] + tint).clip(0, 255).astype(np.uint8)


def apply_blur(bgr, sigma):
    return cv2.GaussianBlur(bgr, (0, 0), sigma)


def add_motion_blur(bgr, length, angle_deg):
    kernel = np.zeros((length, length), np.float32)
    kernel[length // 2] = 1
    kernel = cv2.warpAffine(kernel, cv2.getRotationMatrix2D((length // 2, length // 2), angle_deg, 1), kernel.shape)
    return cv2.filter2D(bgr, -1, kernel / kernel.sum())


def add_bars(bgr, rows=0, columns=0, level=0):
    return np.pad(bgr, ((rows, rows), (columns, columns), (0, 0)), constant_values=level)


def add_flight_data(bgr, color=(255, 255, 255)):
    bgr = cv2.drawMarker(bgr.copy(), (bgr.shape[1] // 2, len(bgr) // 2), color, cv2.MARKER_CROSS, 40, 2)
    for row in (30, len(bgr) // 3, len(bgr) - 20):
        cv2.putText(bgr, "H 40m  D 312m  87%", (20, row), 0, 0.7, color, 2)
    return bgr


def assess_window(*images, source="flight.mp4", pose=None, is_photo=False):
    yuv_images = tuple(map(YuvImage.from_bgr, images))
    frames = tuple(Frame(index + 1, index / 6, pose=pose) for index in range(len(yuv_images)))
    window = Window("feed", source, 0, 0, 0.5, yuv_images[0].width, yuv_images[0].height, frames, is_photo=is_photo)
    return assess_frame_batch(FrameBatch(window, yuv_images)).window


def get_reason(*images, **options):
    return assess_window(*images, **options).unsearched_reason


@pytest.mark.parametrize(
    ("bgr", "expected"),
    [
        (make_sea(), None),
        (make_sea(contrast=1.5), None),
        (make_sea(level=200, contrast=10), None),
        (make_sea(level=30, contrast=6), None),
        (apply_blur(make_sea(), 1), None),
        (make_sea(level=200, contrast=3), Reason.HAZY),
        (make_sea(level=5, contrast=3), Reason.TOO_DARK),
        (make_sea(level=290), Reason.OVEREXPOSED),
        (make_sea(contrast=0.3), Reason.BLANK),
        (apply_blur(make_sea(), 3), Reason.BLURRED),
        (apply_blur(make_sea(), 15), Reason.BLURRED),
        *((add_motion_blur(make_sea(), 21, angle), Reason.BLURRED) for angle in (0, 25, 45, 90)),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
@pytest.mark.parametrize(
    "display",
    [np.asarray, add_flight_data, lambda bgr: add_flight_data(add_bars(bgr, columns=120), (0, 255, 0))],
    ids=["plain", "crosshair", "bars"],
)
def test_assess_frame_batch_gives_same_reason_behind_overlays_and_bars(bgr, expected, display):
    reason = get_reason(display(bgr))
    assert reason == expected or (expected, reason) == (Reason.BLANK, Reason.NO_SIGNAL)


def test_assess_frame_batch_accepts_one_sharp_frame_at_either_end():
    sharp, blurred = make_sea(), apply_blur(make_sea(), 4)
    assert (get_reason(sharp, blurred), get_reason(blurred, sharp)) == (None, None)
    assert get_reason(blurred, blurred) == Reason.BLURRED


def test_black_sea_under_light_sky_is_too_dark():
    assert get_reason(np.vstack([make_sea(contrast=2)[:200], make_sea(5, 3)[200:]])) == Reason.TOO_DARK


@pytest.mark.parametrize("level", [28, 120])
def test_noisy_night_and_dim_fog_are_blank(level):
    assert get_reason(make_sea(level, contrast=1, tint=(0, 0, 0))) == Reason.BLANK


@pytest.mark.parametrize("shape", [(6, 6), (16, 16), (16, 900), (500, 18)])
def test_assess_frame_batch_accepts_tiny_images(shape):
    assert get_reason(make_sea()[: shape[0], : shape[1]]) is None


def test_message_color_bars_and_static_are_no_signal():
    message = cv2.putText(np.full((360, 640, 3), (160, 40, 40), np.uint8), "NO SIGNAL", (150, 190), 0, 2, (255,) * 3, 9)
    colors = np.array([[(b, g, r) for g in (190, 0) for r in (190, 0) for b in (190, 0)]], np.uint8)
    color_bars = cv2.resize(colors, (640, 360), interpolation=cv2.INTER_NEAREST)
    static = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    assert [get_reason(bgr) for bgr in (message, color_bars, static)] == [Reason.NO_SIGNAL] * 3


def test_downscaled_or_upscaled_image_is_low_resolution():
    small = cv2.resize(make_sea(), (384, 216), interpolation=cv2.INTER_AREA)
    assert get_reason(add_bars(small, 162, 288)) == Reason.LOW_RESOLUTION
    assert get_reason(np.pad(small, ((0, 324), (0, 576), (0, 0)))) == Reason.LOW_RESOLUTION
    assert get_reason(cv2.resize(small, (1920, 1080), interpolation=cv2.INTER_CUBIC)) == Reason.LOW_RESOLUTION
    assert get_reason(np.tile(make_sea(), (2, 2, 1))) is None


@pytest.mark.parametrize(("rows", "columns"), [(90, 0), (0, 160), (45, 0), (30, 80)])
@pytest.mark.parametrize(("sea_level", "bar_level"), [(100, 0), (28, 0), (100, 255)])
def test_content_box_excludes_bars(rows, columns, sea_level, bar_level):
    window = assess_window(add_flight_data(add_bars(make_sea(sea_level, 6), rows, columns, bar_level)))
    assert (window.content_box, window.unsearched_reason) == (Box(columns, rows, WIDTH, HEIGHT), None)


def test_vignetting_and_sky_are_neither_bars_nor_covers():
    vignetted = (make_sea(60, 10) * np.hanning(WIDTH)[:, None] ** 0.7).astype(np.uint8)
    under_sky = np.vstack([make_sea(200, 0)[:220], make_sea()[220:]])
    for window in map(assess_window, (vignetted, under_sky)):
        assert (window.content_box, window.unsearched_reason) == (None, None)


def test_smooth_top_area_is_occluded_if_camera_points_down():
    bgr = np.vstack([make_sea(200, 0)[:220], make_sea()[220:]])
    assert get_reason(bgr, pose=Pose(0, 50, -4, 30, 0, -90, 0, 70)) == Reason.OCCLUDED


@pytest.mark.parametrize("seed", range(12))
def test_covered_part_is_reported_and_outside_usable_region(seed):
    random = np.random.default_rng(seed)
    cover = shapely.Point(random.uniform(0, WIDTH), random.uniform(0.7, 1) * HEIGHT).buffer(random.uniform(380, 440))
    alpha = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.float32), [np.array(cover.exterior.coords, np.int32)], 1)
    alpha = cv2.blur(alpha, (int(random.integers(1, 30)),) * 2)[..., None]
    color = [(0, 0, 0), (25, 25, 30), (190, 190, 190), (90, 110, 190)][seed % 4]
    window = assess_window((make_sea() * (1 - alpha) + alpha * color).astype(np.uint8))
    region, visible = shapely.Polygon(window.usable_region), shapely.box(0, 0, WIDTH, HEIGHT) - cover
    assert window.unsearched_reason == Reason.OCCLUDED
    assert region.intersection(cover).area < 0.01 * region.area
    assert region.area > 0.4 * max(part.area for part in shapely.get_parts(visible))


@pytest.mark.parametrize("seed", range(20))
def test_trace_region_returns_simple_polygon_inside_usable_cells(seed):
    usable = np.random.default_rng(seed).random((9, 16)) < 0.8
    region = shapely.Polygon(trace_region(usable, Box(100, 50, 16, 9)))
    cells = shapely.union_all([shapely.box(100 + x, 50 + y, 101 + x, 51 + y) for y, x in np.argwhere(usable)])
    assert region.is_valid
    assert cells.covers(region)
    assert not region.exterior.is_ccw  # with y downward, that is down the left side first


@pytest.mark.parametrize(
    ("height_m", "pitch_deg", "advice"),
    [(59, -90, None), (61, -90, "fly below 60 m"), (120, None, "fly below 60 m"), (50, -5, "tilt"), (None, -90, None)],
)
@pytest.mark.parametrize("bar_width", [0, 160])
def test_too_high_reports_maximum_height(height_m, pitch_deg, advice, bar_width):
    pose = Pose(0, 50, -4, height_m, 0, pitch_deg, 0, 90)  # a focal length of 480 px
    window = assess_window(add_bars(make_sea(), columns=bar_width), pose=pose)
    assert window.unsearched_reason == (advice and Reason.TOO_HIGH)
    assert (advice or "") in (window.unsearched_text or "")


@pytest.mark.parametrize("palette", ["INFERNO", "JET", "HOT", "TURBO", "RAINBOW", "VIRIDIS", "OCEAN", "WINTER"])
@pytest.mark.parametrize("columns", [640, 960])
def test_palette_is_thermal(palette, columns):
    intensity = apply_blur(make_sea(128, 70), 0.8)[:512, :columns, 1]
    assert get_reason(cv2.applyColorMap(intensity, getattr(cv2, f"COLORMAP_{palette}"))) == Reason.THERMAL


def test_gray_photo_is_thermal_only_with_sensor_aspect():
    gray = make_sea(tint=(0, 0, 0))[:512]
    assert get_reason(gray) == Reason.THERMAL
    assert get_reason(gray, is_photo=True) is None
    assert get_reason(add_bars(gray[:, :640], columns=136), is_photo=True) == Reason.THERMAL


@pytest.mark.parametrize(
    ("name", "is_thermal"),
    [
        ("DJI_0001_T.MP4", True),
        ("DJI_0001_R.JPG", True),
        ("DJI_20260614_0002_T_point3.JPG", True),
        ("DJI_0001_W.JPG", False),
        ("a_T/b.mp4", False),
    ],
)
def test_file_name_marks_thermal(name, is_thermal):
    assert get_reason(make_sea(), source=name) == (Reason.THERMAL if is_thermal else None)


@pytest.mark.parametrize(
    ("exif", "options", "expected"),
    [
        ({}, {"xmp": b'<rdf:Description drone-dji:ImageSource="InfraredCamera"/>'}, True),
        ({}, {"xmp": b'<rdf:Description drone-dji:ImageSource="WideCamera"/>'}, False),
        ({}, {"xmp": b"<Camera:BandName>\n<rdf:Seq>\n<rdf:li>LWIR</rdf:li></rdf:Seq></Camera:BandName>"}, True),
        ({}, {"extra": b"\xff\xe1\x00\x09FLIR\0\1\0"}, True),
        ({271: "DJI"}, {"extra": b"\xff\xe3\x00\x06\1\2\3\4"}, True),
        ({271: "DJI", 270: "WhiteHot"}, {}, True),
        ({271: "DJI", 270: "default"}, {}, False),
        ({271: "Canon", 270: "Arctic terns"}, {}, False),
    ],
)
def test_has_thermal_metadata_reads_xmp_exif_and_radiometric_segments(exif, options, expected):
    file, tags = io.BytesIO(), Image.Exif()
    tags.update(exif)
    Image.new("RGB", (64, 64)).save(file, "JPEG", exif=tags, **options)
    assert has_thermal_metadata(file) == expected


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(("source", "expected"), [("InfraredCamera", Reason.THERMAL), ("WideCamera", None)])
def test_decode_clip_marks_thermal_photo_by_metadata(tmp_path, suffix, source, expected):
    path, xmp = tmp_path / f"photo.{suffix}", f'<rdf:Description drone-dji:ImageSource="{source}"/>'.encode()
    png_info = PngImagePlugin.PngInfo()
    png_info.add_itxt("XML:com.adobe.xmp", xmp)
    Image.fromarray(make_sea()[:64, :64]).save(path, xmp=xmp, pnginfo=png_info, tiffinfo={700: xmp})
    (batch,) = decode_clip(PhotoClip("feed", (str(path),), 0, (None,)), open_local)
    assert (len(batch.images), batch.window.unsearched_reason) == (1, expected)


@pytest.mark.parametrize("name", ["mobdrone_dev", "surf_dev", "seadronessee"])
def test_assess_image_quality_accepts_real_water(real_data_directory, name):
    paths = sorted((real_data_directory / name / "images").iterdir())[::10]
    yuv_images = (YuvImage.from_bgr(cv2.imread(str(path))) for path in paths)
    assert {assess_image_quality(image, is_photo=True).failure for image in yuv_images} == {None}

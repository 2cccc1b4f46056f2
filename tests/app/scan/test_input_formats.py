"""Scans of the containers, codecs, photo formats and directory layouts that cameras produce."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from seaspot.connectors.media import clip_schedule
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.windows import read_flight_paths
from seaspot.models.ops.boxes import contains_center

from .generated_media import write_video


@pytest.fixture(scope="module")
def frames(short_flight):
    with av.open(short_flight[0]) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def encode_video(
    path,
    frames,
    codec="libx264",
    pixel_format="yuv420p",
    timestamps=None,
    rotation=0,
    flags="+loop",
    **container_options,
):
    """Writes a video with B-frames and a keyframe every 0.5 s. `timestamps` are in units of 1/30 s."""
    options = {"preset": "veryfast", "crf": "20", "g": "15", "flags": flags}
    options |= {"x265-params": "log-level=none:pools=1", "preset": "ultrafast"} if codec == "libx265" else {}
    with av.open(path, "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 30, options=options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = pixel_format
        if rotation:
            stream.set_display_rotation(rotation)
        for rgb, timestamp in zip(frames, timestamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            frame.pts, frame.time_base = timestamp, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def compute_recall(detections, true_boxes):
    return (
        contains_center([line["box"] for line in detections], [true_box.box for true_box in true_boxes], 4)
        .any(axis=0)
        .mean()
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.MOV", {}),
        ("a.mkv", {"codec": "libx265"}),
        ("a.ts", {"timestamps": range(900, 990)}),
        ("a.avi", {}),
        ("a.mp4", {"codec": "libx265", "pixel_format": "yuv420p10le"}),
        ("a.mp4", {"pixel_format": "yuvj422p"}),
    ],
)
def test_scan_gives_same_result_for_each_container_and_codec(
    scan, short_flight, frames, tmp_path, monkeypatch, name, options
):
    monkeypatch.setattr(clip_schedule, "CLIP_S", 0.5)  # so that it seeks
    mission = scan(encode_video(tmp_path / name, frames, **options))
    assert (mission.status, mission.summary["frames_read"]) == (0, 90)
    assert sorted(mission.match_contacts("a", short_flight[1]).values()) == [1, 2]
    times = {line["frame"]: line["time_s"] for line in mission.detections}
    assert times == pytest.approx({frame: (frame - 1) / 30 for frame in range(1, 90, 5)}, abs=1e-3)


def test_scan_reports_boxes_in_upright_frame(scan, short_flight, frames, tmp_path):
    rotations = {"left": 90, "right": -90, "inverted": 180}
    for feed, rotation in rotations.items():
        rotated = [np.rot90(frame, -rotation // 90) for frame in frames[:45]]
        encode_video(tmp_path / f"{feed}.mp4", rotated, rotation=rotation)
    mission = scan(tmp_path)
    for feed in rotations:
        assert sorted(mission.match_contacts(feed, short_flight[1]).values()) == [1, 2], feed


def write_video_with_cover_art(path, frames):
    with av.open(path, "w") as container:
        cover, stream = container.add_stream("mjpeg", 30), container.add_stream("libx264", 30, {"preset": "veryfast"})
        cover.cctx.pix_fmt, cover.cctx.width, cover.cctx.height = "yuvj420p", 800, 800
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        container.mux(cover.encode(av.VideoFrame.from_ndarray(np.zeros((800, 800, 3), np.uint8))))
        for rgb in [*frames, None]:
            container.mux(stream.encode(None if rgb is None else av.VideoFrame.from_ndarray(rgb)))


def apply_log_profile(frame):
    """Simulates a log color profile: lifted blacks, half the contrast and low saturation."""
    gray = frame.mean(axis=2, keepdims=True)
    return (50 + 140 * ((0.4 * gray + 0.6 * frame) / 255) ** 0.8).astype(np.uint8)


def draw_overlay(frame, step):
    frame, white = frame.copy(), (255, 255, 255)
    for text, origin in {f"D {120 + step}m": (20, 60), "50.12345N 004.12345W": (20, 340), "87%": (560, 340)}.items():
        for color, thickness in (((0, 0, 0), 4), (white, 2)):
            cv2.putText(frame, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.7, color, thickness, cv2.LINE_AA)
    return cv2.drawMarker(frame, (320, 180), white, cv2.MARKER_CROSS, 24, 2)


def interlace_frames(frame, next_frame):
    return np.where(np.arange(len(frame))[:, None, None] % 2, next_frame, frame)


@pytest.fixture(scope="module")
def unusual_videos_scan(scan, frames, tmp_path_factory):
    sd_card, sampled_frames, timestamps = tmp_path_factory.mktemp("odd"), frames[:45:5], range(0, 45, 5)
    encode_video(sd_card / "flat.mp4", [apply_log_profile(frame) for frame in sampled_frames], timestamps=timestamps)
    encode_video(
        sd_card / "interlaced.mts",
        list(map(interlace_frames, sampled_frames, frames[1::5])),
        timestamps=timestamps,
        flags="+ildct+ilme",
    )
    encode_video(
        sd_card / "bars.mp4",
        [np.pad(frame, ((60, 60), (0, 0), (0, 0))) for frame in sampled_frames],
        timestamps=timestamps,
    )
    encode_video(sd_card / "overlaid.mp4", list(map(draw_overlay, sampled_frames, range(9))), timestamps=timestamps)
    encode_video(
        sd_card / "odd.mkv",
        [frame[:359, :639] for frame in sampled_frames],
        pixel_format="yuv444p",
        timestamps=timestamps,
    )
    encode_video(sd_card / "slow.mp4", frames[::30], timestamps=range(0, 90, 30))
    write_video_with_cover_art(sd_card / "cover.mov", frames[:45])
    larger = [cv2.resize(frame, (960, 540)) for frame in frames[40:80:5]]
    parts = (
        encode_video(sd_card / "resized.ts", part, timestamps=range(0, 40, 5)).read_bytes()
        for part in (frames[:40:5], larger)
    )
    (sd_card / "resized.ts").write_bytes(b"".join(parts))
    return scan(sd_card)


@pytest.mark.parametrize("feed", ["flat", "interlaced", "bars", "odd", "slow", "cover", "resized", "overlaid"])
def test_scan_gives_same_contacts_for_unusual_video(unusual_videos_scan, short_flight, feed):
    assert unusual_videos_scan.status == 0
    assert sorted(contact["kind"] for contact in unusual_videos_scan.contacts if contact["feed"] == feed) == [
        "boat",
        "person",
    ]
    first_boxes = [
        box._replace(top=box.top - 60 * (feed == "bars"))
        for frame, _, box in unusual_videos_scan.boxes(feed)
        if frame < 2
    ]
    assert compute_recall([{"box": box} for box in first_boxes], short_flight[1].frames[0].boxes) == 1


def test_scan_merges_contacts_across_split_recording(scan, frames, tmp_path):
    for name, part in {"GX010007": frames[:31], "GX020007": frames[31:60], "GX030007": frames[60:]}.items():
        encode_video(tmp_path / f"{name}.MP4", part)
    encode_video(tmp_path / "GX010008.MP4", [frame[::-1] for frame in frames[:30]])  # another flight
    mission = scan(tmp_path)
    assert sorted((contact["feed"], contact["kind"], contact["tracks"]) for contact in mission.contacts) == [
        ("GX010007", "boat", 3),
        ("GX010007", "person", 3),
        ("GX010008", "boat", 1),
        ("GX010008", "person", 1),
    ]


def test_scan_recovers_mp4_without_index_and_uses_only_matching_log(scan, short_flight, frames, tmp_path, capsys):
    content = encode_video(tmp_path / "a.mp4", frames[:45]).read_bytes()
    for name, logged_s, lost_bytes in (("b", 1.5, 0), ("c", 6, 1)):  # identical files would be scanned once
        (tmp_path / f"{name}.mp4").write_bytes(content[: content.rindex(b"moov") - 4 - lost_bytes])
        rows = (f"{logged_s * fraction},50.123456,-4.2\n" for fraction in (0, 0.5, 1))
        (tmp_path / f"{name}.csv").write_text("time_s,latitude,longitude\n" + "".join(rows))
    mission = scan(tmp_path / "b.mp4", tmp_path / "c.mp4")
    assert mission.status == 3
    assert sorted(mission.match_contacts("b", short_flight[1]).values()) == [1, 2]
    assert mission.gap_codes[0] == "truncated"
    assert "1.5 s" in mission.summary["skipped"][0]["reason"]
    assert "c.mp4: its flight log was not used" in capsys.readouterr().err
    with open_store(mission.directory) as store:
        assert list(read_flight_paths(store)) == ["b"]


def test_scan_keeps_timestamps_of_variable_frame_rate(scan, frames, tmp_path):
    timestamps = [*range(10), *range(30, 90, 6)]
    mission = scan(
        encode_video(tmp_path / "a.mkv", [frames[i] for i in timestamps], timestamps=timestamps), "--fps", "all"
    )
    times = {line["frame"]: line["time_s"] for line in mission.detections}
    assert times == pytest.approx({frame: timestamp / 30 for frame, timestamp in enumerate(timestamps, 1)}, abs=1e-3)


def test_scan_reads_concatenated_transport_streams(scan, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(clip_schedule, "CLIP_S", 0.5)
    halves = [encode_video(tmp_path / "part.ts", half).read_bytes() for half in (frames[:45], frames[45:])]
    (tmp_path / "a.ts").write_bytes(b"".join(halves))
    mission = scan(tmp_path / "a.ts")
    assert (mission.summary["frames_analysed"], len(mission.contacts)) == (18, 2)
    assert max(line["time_s"] for line in mission.detections) == pytest.approx(85 / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.ts", {}), ("a.avi", {})]
)
def test_scan_reads_start_of_truncated_video(scan, frames, tmp_path, name, options):
    video = encode_video(tmp_path / name, frames, **options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 5 | 1])
    mission = scan(video)
    assert (mission.status, len(mission.contacts)) == (3, 2)
    assert 30 < mission.summary["frames_read"] < 70
    assert mission.gap_codes[0] == "truncated"


def test_scan_reports_damaged_interval_and_reads_the_rest(scan, frames, tmp_path):
    video = encode_video(tmp_path / "a.mp4", frames)
    content = bytearray(video.read_bytes())
    content[len(content) * 2 // 5 : len(content) // 2] = bytes(len(content) // 2 - len(content) * 2 // 5)
    video.write_bytes(content)
    mission = scan(video)
    assert mission.status == 3
    assert mission.gap_codes[0] == "damaged"
    assert mission.summary["frames_analysed"] + mission.summary["frames_dropped"] == 18
    assert max(line["frame"] for line in mission.detections) == 86


def write_heic(path, frame):
    """Writes the minimal ISO 23008-12 container around one H.265 frame. Our HEIC library only reads."""

    def box(kind, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)

    with av.open(encode_video(path.with_suffix(".mp4"), [frame], "libx265")) as video:
        settings, data = video.streams.video[0].cctx.extradata, bytes(next(video.demux()))
    path.with_suffix(".mp4").unlink()
    start = box(b"ftyp", b"heic\0\0\0\0mif1heic") + box(b"mdat", data)
    properties = box(b"ipco", box(b"hvcC", settings), box(b"ispe", struct.pack(">3I", 0, *frame.shape[1::-1])))
    parts = (
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", struct.pack(">IH", 0, 1)),
        box(b"iloc", struct.pack(">I5H2I", 0, 0x4400, 1, 1, 0, 1, len(start) - len(data), len(data))),
        box(b"iinf", struct.pack(">IH", 0, 1), box(b"infe", struct.pack(">I2H", 2 << 24, 1, 0), b"hvc1\0")),
        box(b"iprp", properties, box(b"ipma", struct.pack(">2IH3B", 0, 1, 1, 2, 0x81, 2))),
    )
    path.write_bytes(start + box(b"meta", bytes(4), *parts))


def test_scan_detects_same_objects_in_each_photo_format(scan, short_flight, frames, tmp_path):
    photo, exif = Image.fromarray(frames[30]), Image.Exif()
    exif[0x0112] = 6
    photo.save(tmp_path / "plain.JPG", quality=95)
    photo.rotate(90, expand=True).save(tmp_path / "turned.jpeg", quality=95, exif=exif)
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    photo.crop((0, 0, 639, 359)).save(tmp_path / "odd.tif")
    photo.convert("L").save(tmp_path / "grey.png")
    Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257).save(tmp_path / "deep.tiff")
    write_heic(tmp_path / "phone.HEIC", frames[30])
    mission = scan(tmp_path)
    assert (mission.status, mission.summary["frames_analysed"]) == (0, 7)
    for file in tmp_path.iterdir():
        detections = [line for line in mission.detections if line["source"] == str(file)]
        is_gray = file.stem in ("grey", "deep")  # a swimmer may differ from the water only in color
        true_boxes = [
            true_box for true_box in short_flight[1].frames[30].boxes if true_box.kind == "boat" or not is_gray
        ]
        assert compute_recall(detections, true_boxes) == 1, file.name


def test_scan_reads_start_of_truncated_photo(scan, short_flight, frames, tmp_path):
    photo = tmp_path / "a.jpg"
    Image.fromarray(np.vstack([frames[30]] * 3)).save(photo, quality=95)
    photo.write_bytes(photo.read_bytes()[: photo.stat().st_size // 2])
    mission = scan(photo)
    assert mission.status == 3
    assert compute_recall(mission.detections, short_flight[1].frames[30].boxes) == 1


def test_scan_of_sd_card_reads_each_recording_once(scan, copy_as_new_recording, tmp_path, tmp_path_factory):
    video = write_video(tmp_path_factory.mktemp("original") / "a.mp4")
    names = ["DCIM/100MEDIA/DJI_0001.MP4", "DCIM/100MEDIA/DJI_0001.LRF", "DCIM/101MEDIA/dji_0001.mp4", "[海 1].MP4"]
    names += ["DCIM/100GOPRO/GX010001.MP4", "DCIM/100GOPRO/GL010001.LRV"]
    for name in [*names, "DCIM/100MEDIA/._DJI_0001.MP4", "MISC/THM/100/DJI_0001.JPG", ".Trashes/old.mp4"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        copy_as_new_recording(video, tmp_path / name)
    mission = scan(tmp_path, tmp_path / "DCIM" / "*" / "*", tmp_path / "[海 1].MP4", "--fps", "2")
    assert mission.status == 0
    feeds = {path.stem for path in (mission.directory / "tracks").iterdir()}
    assert feeds == {"DJI_0001", "101MEDIA-dji_0001", "[海 1]", "GX010001"}
    assert mission.summary["frames_read"] == 40


def test_scan_detects_object_on_tile_boundary_once(scan, short_flight, frames, tmp_path):
    true_boxes, boundary_x = short_flight[1].frames[30].boxes, 1920
    for true_box in true_boxes:
        for offset in (-3, 0, 3):
            left = round(boundary_x + offset - true_box.box.center[0])
            wide = np.pad(frames[30], ((0, 0), (left, 3840 - 640 - left), (0, 0)), mode="edge")
            Image.fromarray(wide).save(tmp_path / f"{true_box.id}{offset}.png", compress_level=1)
    detections = scan(tmp_path).detections
    for true_box in true_boxes:
        for offset in (-3, 0, 3):
            boxes = [line["box"] for line in detections if line["source"].endswith(f"{true_box.id}{offset}.png")]
            assert (
                contains_center(
                    boxes, [true_box.box._replace(left=boundary_x + offset - true_box.box.width / 2)], 4
                ).sum()
                == 1
            )

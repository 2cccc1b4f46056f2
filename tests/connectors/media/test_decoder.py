import av
import numpy as np
import pytest
from generated_video import render_water

from seaspot.connectors.media.clip_schedule import schedule_clips
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_decoder import FrameDecoder
from seaspot.connectors.media.frame_reader import load_frame_index, open_local
from seaspot.connectors.media.video import to_yuv_image

FRAME_COUNT, SAMPLING_STEP = 60, 10


def write_video(path, codec, parameters):
    with av.open(path, "w") as container:
        parameters = f"keyint=20:min-keyint=20:scenecut=0:{parameters}"
        stream = container.add_stream(f"lib{codec}", 30, {"preset": "veryfast", f"{codec}-params": parameters})
        stream.cctx.width, stream.cctx.height = 96, 64
        for index in range(FRAME_COUNT):
            frame = av.VideoFrame.from_ndarray(render_water(index / 30).clip(0, 255).astype(np.uint8), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return str(path)


@pytest.mark.parametrize(
    ("name", "codec", "parameters", "expected_packet_count"),
    [
        (
            "a.mp4",
            "x264",
            "bframes=0",
            33,
        ),  # in each group of 20, the nine frames after the last sampled one are skipped
        ("a.ts", "x264", "bframes=0", 33),
        ("a.mp4", "x265", "bframes=0:open-gop=0:log-level=none", 33),
        ("a.mp4", "x264", "bframes=0:intra-refresh=1", 51),  # its keyframes refer to earlier frames
        ("a.mp4", "x264", "bframes=3", None),
        ("a.mp4", "x264", "bframes=3:open-gop=1", None),
        ("a.mp4", "x265", "bframes=3:open-gop=1:log-level=none", None),
    ],
)
def test_decode_clip_skips_only_packets_that_no_sampled_frame_needs(
    tmp_path, monkeypatch, name, codec, parameters, expected_packet_count
):
    path, decode_packet, calls = write_video(tmp_path / name, codec, parameters), FrameDecoder.decode_packet, []
    monkeypatch.setattr(FrameDecoder, "decode_packet", lambda *args: calls.append(args) or decode_packet(*args))
    (clip,) = schedule_clips("feed", path, load_frame_index(path), 30 / SAMPLING_STEP)
    batches = list(decode_clip(clip, open_local, keep_frozen=True))
    with av.open(path) as container:
        expected_images = [to_yuv_image(frame) for frame in container.decode(video=0)][::SAMPLING_STEP]
    assert not any(batch.window.unsearched_reason for batch in batches)
    np.testing.assert_array_equal(
        [image.y for batch in batches for image in batch.images], [image.y for image in expected_images]
    )
    assert expected_packet_count in (None, len(calls))

"""An MP4 whose camera stopped before it wrote the index."""

import functools
import io
import math
import re
from random import Random

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.connectors.clip_planner import plan_clips
from seaspot.connectors.media import clip_schedule
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_reader import load_frame_index, open_local, read_frame
from seaspot.connectors.media.nal_units import SYNTAX, AnnexBStream, NalUnitIndex, find_nal_units
from seaspot.schemas.errors import InputError
from seaspot.schemas.feed import Feed
from seaspot.schemas.pose import TelemetrySettings

FRAME_COUNT, FRAME_RATE = 40, 25


@functools.cache
def make_recording(codec="libx264", params="bframes=0", sound="aac", size=(160, 96), seed=0):
    """Returns an MP4 as a camera writes it: interleaved audio, and the index last."""
    rng, file = np.random.default_rng(seed), io.BytesIO()
    water = rng.integers(60, 160, (size[1] // 4, size[0] // 4 + FRAME_COUNT, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    params = f"keyint=10:{params}" + ":log-level=none:pools=none:open-gop=0" * (codec == "libx265")
    with av.open(file, "w", "mov") as container:
        video = container.add_stream(codec, FRAME_RATE, options={f"{codec[3:]}-params": params, "preset": "superfast"})
        video.cctx.width, video.cctx.height = size
        audio = container.add_stream(sound, 48000, layout="mono")
        for index in range(FRAME_COUNT):
            container.mux(video.encode(av.VideoFrame.from_ndarray(water[:, index : index + size[0]].copy())))
            audio_frame = av.AudioFrame.from_ndarray(
                rng.integers(-300, 300, (1, 48000 // FRAME_RATE), np.int16), layout="mono"
            )
            audio_frame.sample_rate, audio_frame.pts = 48000, index * audio_frame.samples
            container.mux(audio.encode(audio_frame))
        container.mux([*video.encode(), *audio.encode()])
    return file.getvalue()


def remove_index(content, fraction=1):
    """Removes the index and the size of `mdat`, and keeps a fraction of the file."""
    start = content.index(b"mdat")
    return (content[: start - 4] + bytes(4) + content[start:])[: int((content.rindex(b"moov") - 4) * fraction)]


def write_file(path, content):
    path.write_bytes(content)
    return str(path)


def decode_frames(path):
    clips = clip_schedule.schedule_clips("", path, load_frame_index(path), math.inf)
    results = [batch for clip in clips for batch in decode_clip(clip, open_local)]
    return np.array([image.y for batch in results for image in batch.images])


@pytest.mark.parametrize(
    "options",
    [
        ("libx264", "bframes=0"),
        ("libx264", "bframes=2:b-adapt=0", "pcm_s16le"),
        ("libx264", "bframes=0:slices=3:aud=1"),
        ("libx265", "bframes=0"),
        ("libx265", "bframes=2:aud=1", "pcm_s16be"),
    ],
)
def test_recover_mp4_recovers_every_frame_with_a_reference_file(tmp_path, monkeypatch, options):
    monkeypatch.setattr(clip_schedule, "CLIP_S", 0.3)
    intact_path = write_file(tmp_path / "1.mp4", make_recording(*options))
    write_file(tmp_path / "2.mp4", make_recording(*options, size=(192, 128)))  # nearer, but taken in another mode
    truncated_path = write_file(tmp_path / "3.mp4", remove_index(make_recording(*options)))
    assert np.array_equal(decode_frames(truncated_path), decode_frames(intact_path))
    assert np.array_equal(read_frame(truncated_path, 33).y, read_frame(intact_path, 33).y)
    assert load_frame_index(truncated_path).times_s == pytest.approx(load_frame_index(intact_path).times_s)
    assert "1.6 s were recovered with the settings of 1.mp4" in load_frame_index(truncated_path).gaps[0].reason
    assert not load_frame_index(truncated_path).is_timed


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_recover_mp4_needs_no_reference_with_inline_parameter_sets(tmp_path, codec):
    content = make_recording(codec, "bframes=0:repeat-headers=1")
    truncated_path = write_file(
        tmp_path / "a.mp4", remove_index(content, 0.6) + bytes(200_000)
    )  # space that the camera had reserved
    recovered = decode_frames(truncated_path)
    assert load_frame_index(truncated_path).is_timed
    assert 0.4 * FRAME_COUNT < len(recovered) < 0.7 * FRAME_COUNT
    assert np.array_equal(recovered, decode_frames(write_file(tmp_path / "b.mp4", content))[: len(recovered)])


def test_plan_clips_reports_the_lost_log_of_a_recovered_video(tmp_path):
    write_file(tmp_path / "a.mov", make_recording())
    truncated_path = write_file(tmp_path / "b.mov", remove_index(make_recording()))
    clips, (_, note) = plan_clips(Feed("b", (truncated_path,)), 6, TelemetrySettings(), open_local)
    assert clips
    assert "flight log inside it was lost" in note.note
    assert note.is_urgent


def test_recover_mp4_ignores_a_truncated_index(tmp_path):
    content = make_recording()
    write_file(tmp_path / "whole.mp4", content)
    for size in range(content.rindex(b"moov"), len(content), 300):
        assert len(load_frame_index(write_file(tmp_path / f"z{size}.mp4", content[:size])).times_s) == FRAME_COUNT + 1


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("other_size", [(128, 64), (160, 64), (160, 128), (256, 96)])
def test_open_video_explains_recovery_without_matching_parameter_sets(tmp_path, codec, other_size):
    write_file(tmp_path / "other.mp4", make_recording(codec, size=other_size))
    with pytest.raises(InputError, match=r"before its index.*whole video"):
        load_frame_index(write_file(tmp_path / "a.mp4", remove_index(make_recording(codec))))


PIECES = st.sampled_from([b"\0", b"\0\0\0", b"\3", b"\x65\x88", b"\x26\x01\xaf", b"\x09", b"\xff"]) | st.binary(
    max_size=5
)


@given(st.lists(PIECES, max_size=60).map(b"".join), st.sampled_from(list(SYNTAX)))
def test_find_nal_units_yields_complete_disjoint_units(content, codec):
    file = io.BytesIO(content)
    results = list(find_nal_units(file, codec, 0, len(content)))
    edges = [0, *(edge for position, size in results for edge in (position, position + size)), len(content)]
    assert edges == sorted(edges)
    units = re.split(b"\0\0\0\1", AnnexBStream(file, NalUnitIndex(b"", iter(results))).readall())[1:]
    assert units == [content[position + 4 : position + size] for position, size in results]


@pytest.mark.parametrize("has_index", [True, False])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_decode_clip_accounts_for_every_frame_of_a_corrupted_video(tmp_path, has_index, codec):
    intact, decoded_frame_count, seed_count = make_recording(codec, "bframes=0:repeat-headers=1"), 0, 20
    for seed in range(seed_count):
        rng, content = Random(seed), bytearray(intact if has_index else remove_index(intact))
        for _ in range(rng.randrange(1, 12)):
            offset = rng.choice([rng.randrange(len(content)), rng.randrange(200), -rng.randrange(5, 2000)])
            content[offset] = rng.choice([0, 1, 255, rng.randrange(256)])
        path = write_file(tmp_path / f"{seed}.mp4", content)
        try:
            frame_index = load_frame_index(path)
        except InputError:
            continue
        clips = clip_schedule.schedule_clips("", path, frame_index, math.inf)
        windows = [batch.window for clip in clips for batch in decode_clip(clip, open_local)]
        assert sum(len(window.frames) + window.frames_dropped for window in windows) == len(frame_index.times_s) - 1
        assert all(window.unsearched_reason for window in windows if window.frames_dropped)
        decoded_frame_count += sum(len(window.frames) for window in windows)
    assert decoded_frame_count >= seed_count * FRAME_COUNT / 5  # a reader that rejects every corrupted file must fail

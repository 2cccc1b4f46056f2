import subprocess
import sys
from fractions import Fraction

import av
import pytest

from seaspot.connectors.telemetry import load_flight_log

from .logs import (
    ALL_TAGS,
    DEFAULT_SETTINGS,
    MODERN_CUE,
    PHANTOM_CUE,
    make_klv_packet,
    make_srt,
    write_video,
)


def test_load_flight_log_narrows_the_fov_of_portrait_video(tmp_path, write_file):
    write_file("a.srt", make_srt(MODERN_CUE))
    assert load_flight_log(write_video(tmp_path / "a.mp4", size=(16, 32)), DEFAULT_SETTINGS).poses[
        0
    ].fov_deg == pytest.approx(39.64, abs=0.01)


def test_read_embedded_telemetry_reads_a_subtitle_track(tmp_path, write_file):
    sources = (write_video(tmp_path / "plain.mp4"), write_file("text.srt", make_srt(PHANTOM_CUE, PHANTOM_CUE)))
    with av.open(str(tmp_path / "a.mkv"), "w") as output, av.open(sources[0]) as video, av.open(sources[1]) as text:
        streams = [output.add_stream_from_template(source.streams[0]) for source in (video, text)]
        for source, stream in zip((video, text), streams, strict=True):
            for item in source.demux():
                if item.size:
                    item.stream = stream
                    output.mux(item)
    log = load_flight_log(str(tmp_path / "a.mkv"), DEFAULT_SETTINGS)
    assert [(pose.time_s, pose.latitude, pose.pitch_deg) for pose in log.poses] == [(0, 50.1, -45), (1, 50.1, -45)]


def test_read_embedded_telemetry_reads_mov_text(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as output, av.open(write_video(tmp_path / "plain.mp4")) as video:
        video_stream, text = output.add_stream_from_template(video.streams[0]), output.add_mux_stream("mov_text")
        text.time_base = Fraction(1, 1000)
        for second, cue in ((0, PHANTOM_CUE), (3, PHANTOM_CUE.replace("60.50m", "61.50m"))):
            item = av.Packet(len(cue.encode()).to_bytes(2) + cue.encode())
            item.stream, item.time_base, item.duration = text, Fraction(1, 1000), 1000
            item.pts = item.dts = second * 1000
            output.mux(item)
        for item in video.demux():
            if item.size:
                item.stream = video_stream
                output.mux(item)
    log = load_flight_log(str(tmp_path / "a.mp4"), DEFAULT_SETTINGS)
    assert [(pose.time_s, pose.latitude, pose.height_m) for pose in log.poses] == [(0, 50.1, 60.5), (3, 50.1, 61.5)]
    assert not log.is_damaged


def test_load_flight_log_rejects_a_playlist(tmp_path, load_log, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_flight_log(
        write_video(tmp_path / "other.ts", packets=[make_klv_packet(t, **ALL_TAGS) for t in range(10)]),
        DEFAULT_SETTINGS,
    ).poses
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\nother.ts\n#EXT-X-ENDLIST\n"
    for log in (load_log("a.mp4", "ffconcat version 1.0\nfile other.ts\n"), load_log("a.m3u8", playlist)):
        assert not log.poses
        assert log.is_media_unreadable


def test_load_flight_log_imports_no_heavy_module_without_telemetry(tmp_path):
    code = (
        "import sys; from seaspot.connectors import telemetry; from seaspot.schemas import pose;"
        "telemetry.load_flight_log(sys.argv[1], pose.TelemetrySettings());"
        "sys.exit(bool({'apache_beam', 'pymavlink', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, write_video(tmp_path / "a.mp4")]).returncode == 0


def test_read_portrait_ratio_ignores_a_preview_stream(tmp_path, write_file):
    sources = (write_video(tmp_path / "preview.mp4", size=(16, 32)), write_video(tmp_path / "main.mp4", size=(64, 32)))
    with av.open(str(tmp_path / "a.mkv"), "w") as output, av.open(sources[0]) as preview, av.open(sources[1]) as video:
        for source, stream in [
            (opened, output.add_stream_from_template(opened.streams[0])) for opened in (preview, video)
        ]:
            for item in source.demux():
                if item.size:
                    item.stream = stream
                    output.mux(item)
    write_file("a.srt", make_srt(MODERN_CUE))
    assert load_flight_log(str(tmp_path / "a.mkv"), DEFAULT_SETTINGS).poses[0].fov_deg == pytest.approx(71.57, abs=0.01)

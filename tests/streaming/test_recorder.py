import av
import pytest

from seaspot.streaming.recorder import Recorder, RecordingQuota


def test_recorder_retains_the_newest_files_within_the_quota(write_test_video, read_segments, tmp_path):
    path, max_bytes = write_test_video(frame_count=900, bf="2", crf="10"), 60_000
    recorder, notes = Recorder(RecordingQuota(tmp_path, max_bytes), "sea"), set()
    assert path.stat().st_size > max_bytes
    with av.open(path) as source:
        video = source.streams.video[0]
        for packet, segment in zip(source.demux(video), read_segments(path)[1:], strict=False):
            notes.update(recorder.write(video, packet, segment))
    recorder.close()
    recordings = sorted((tmp_path / "recordings" / "sea").iterdir())
    assert max_bytes / 2 < sum(recording.stat().st_size for recording in recordings) < 1.3 * max_bytes
    assert notes == {"the oldest recordings are being deleted, to stay within --disk-gb"}
    with av.open(recordings[-1]) as newest, av.open(path) as source:
        *_, last = newest.decode(video=0)
        *_, original = source.decode(video=0)
        assert last.to_ndarray() == pytest.approx(original.to_ndarray())

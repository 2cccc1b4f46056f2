"""The frame index is read before a scan starts, so it must not read the whole file."""

import io

import av
import numpy as np
import pytest

from seaspot.connectors.media.frame_index import read_frame_index


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


@pytest.mark.parametrize(
    ("codec", "flags"), [("libx264", "+faststart"), ("libx265", "-faststart"), ("libx264", "frag_keyframe+empty_moov")]
)
def test_read_frame_index_reads_only_the_index_of_an_mp4(tmp_path, codec, flags):
    params = "keyint=20:scenecut=0:bframes=2:b-adapt=0:qp=10" + ":log-level=none:pools=none" * (codec == "libx265")
    with av.open(tmp_path / "a.mp4", "w", container_options={"movflags": flags}) as container:
        stream = container.add_stream(codec, 25, options={f"{codec[3:]}-params": params, "preset": "ultrafast"})
        stream.cctx.width = stream.cctx.height = 192
        for noise in np.random.default_rng(0).integers(0, 255, (60, 192, 192, 3), np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise)))
        container.mux(stream.encode())
    with av.open(tmp_path / "a.mp4") as container:
        packets = [packet for packet in container.demux() if packet.size]

    frame_index = read_frame_index(source := CountingFile((tmp_path / "a.mp4").read_bytes()))
    assert frame_index.packets.tolist() == np.argsort(np.argsort([packet.pts for packet in packets])).tolist()
    assert [keyframe.position for _, keyframe in frame_index.keyframes] == [
        packet.pos for packet in packets if packet.is_keyframe
    ]
    assert (frame_index.times_s[-1], frame_index.gaps) == (pytest.approx(60 / 25), ())
    assert source.bytes_read < len(source.getvalue()) / 3 or "frag" in flags

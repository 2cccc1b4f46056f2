"""Generates the benchmarks' input files. Each is written once, and cached for later runs."""

import contextlib
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from seaspot.models.simulation import SimulationConfig, write_flight


@contextlib.contextmanager
def create_atomically(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (partial_path := path.with_stem("partial"))
    partial_path.rename(path)


def generate_video(flight: SimulationConfig, path: Path) -> Path:
    if not path.exists():
        with create_atomically(path) as partial_path:
            write_flight(flight, partial_path)
    return path


def repeat_video(video: Path, repeat_count: int) -> Path:
    """Concatenates `repeat_count` copies of the packets of `video`, which is much faster than rendering more."""
    if not (path := video.with_stem(f"{video.stem}x{repeat_count}")).exists():
        with create_atomically(path) as partial_path, av.open(partial_path, "w") as output, av.open(video) as source:
            output_stream, duration = (
                output.add_stream_from_template(source.streams.video[0]),
                source.streams.video[0].duration,
            )
            for repetition in range(repeat_count):
                source.seek(0)
                for packet in (packet for packet in source.demux(video=0) if packet.size):
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + repetition * duration,
                        packet.dts + repetition * duration,
                        output_stream,
                    )
                    output.mux(packet)
    return path


def read_frames(video: Path) -> Iterator[av.VideoFrame]:
    with av.open(video) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        yield from container.decode(video=0)


def encode_video(frames: Iterable[av.VideoFrame], path: Path, rate: Fraction | int, codec: str, **options: str) -> Path:
    if not path.exists():
        with create_atomically(path) as partial_path, av.open(partial_path, "w") as output:
            stream = output.add_stream(codec, rate, {"preset": "superfast"} | options)
            for index, frame in enumerate(frames):
                if not index:
                    stream.cctx.width, stream.cctx.height = frame.width, frame.height
                frame.pts, frame.time_base, frame.pict_type = index, 1 / Fraction(rate), 0
                output.mux(stream.encode(frame))
            output.mux(stream.encode())
    return path

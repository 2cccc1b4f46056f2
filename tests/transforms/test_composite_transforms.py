import apache_beam as beam
import cv2
import numpy as np
import pytest

import seaspot
from seaspot import UnsearchedReason
from seaspot.connectors.media.arrays import split_array_into_batches
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.pipelines.runners.results import collect_results
from seaspot.schemas.errors import InvalidSettingError
from seaspot.transforms import DetectObjects, ReadVideo, TrackObjects


@pytest.fixture
def pipeline():
    return batch_pipeline(parse_options([]))


@pytest.fixture
def collect(pipeline, tmp_path):
    """Runs the pipeline, and returns the elements of each PCollection."""

    def run(*collections):
        tagged = [
            collection | f"Tag{index}" >> beam.Map(lambda element, index: (index, element), index)
            for index, collection in enumerate(collections)
        ]
        results = collect_results(pipeline, tagged | beam.Flatten(), str(tmp_path))
        return [[element for tag, element in results if tag == index] for index in range(len(collections))]

    return run


@pytest.fixture(scope="module")
def frames(short_flight):
    """Two seconds of the flight, at four frames a second."""
    capture = cv2.VideoCapture(str(short_flight[0]))
    step = round(capture.get(cv2.CAP_PROP_FPS) / 4)
    return np.stack([capture.read()[1] for _ in range(8 * step)][::step])


def test_track_objects_gives_the_fixes_of_a_scan(pipeline, collect, tmp_path):
    video = tmp_path / "north.mp4"
    sea = {"width": 320, "height": 240, "fps": 4, "sea_state": 1, "debris": 0, "min_contrast": 90, "height_m": 25}
    config = SimulationConfig(3, 3, people=0, boats=1, path="hover", boat_px=(40, 50), **sea)
    write_flight(config, video, sidecar=True)
    analyzed = pipeline | ReadVideo(video, fps=4, launch_height=0) | DetectObjects()
    updates, thumbnails = collect(analyzed.windows | TrackObjects(), analyzed.thumbnails)

    (contact,) = seaspot.scan(video, tmp_path / "mission", fps=4, launch_height=0).read_contacts()
    confirmed = [update for update in updates if update.is_contact and not update.has_ended]
    assert len(confirmed) > 1 and {update.fix.kind for update in confirmed} == {"sea"}
    latest = max(confirmed, key=lambda update: update.sequence)
    assert latest.fix.place == pytest.approx(contact.fix.place, abs=1e-5)
    assert ("north", latest.sequence) in dict(thumbnails)


def test_transforms_apply_twice_and_take_arrays(pipeline, collect, frames):
    video = pipeline | "ReadArray" >> ReadVideo(frames, fps=4) | "DetectVideo" >> DetectObjects()
    photos = pipeline | beam.Create([frames[0], ("named", frames[1])]) | "DetectPhotos" >> DetectObjects()
    missing = pipeline | "ReadMissing" >> ReadVideo("missing.mp4") | "DetectMissing" >> DetectObjects()
    windows, video_updates, photo_updates, unsearched = collect(
        video.windows,
        video.windows | "TrackVideo" >> TrackObjects(),
        photos.windows | "TrackPhotos" >> TrackObjects(),
        missing.unsearched,
    )
    assert sorted((window.start_s, window.end_s) for window in windows) == [(0, 0.5), (0.5, 1), (1, 1.5), (1.5, 2)]
    assert len({update.track for update in video_updates if update.is_contact}) == 2
    photo_feeds = {update.feed for update in photo_updates if update.is_contact}
    assert len(photo_feeds) == 2 and "named" in photo_feeds
    assert [window.unsearched_reason for window in unsearched] == [UnsearchedReason.NOT_FOUND]


def test_detect_objects_outputs_every_unsearched_input(pipeline, collect, frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for directory in ("a", "b"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "broken.mp4").write_bytes(b"not a video")
    cv2.imwrite("black.png", np.zeros_like(frames[0]))
    inputs = ["a/broken.mp4", "b/broken.mp4", "missing.mp4", "black.png", frames[0] / 255]
    analyzed = pipeline | ReadVideo(inputs) | DetectObjects()
    windows, unsearched, _ = collect(analyzed.windows, analyzed.unsearched, analyzed.windows | TrackObjects())
    assert {window.source for window in unsearched} == {*inputs[:4], "array-4"}
    assert len({window.feed for window in windows}) == len(windows) == len(inputs)


@pytest.mark.parametrize(
    ("shape", "fps", "expected"),
    [
        ((64, 64), 6, UnsearchedReason.UNSUPPORTED),
        ((64, 64, 4), 6, UnsearchedReason.UNSUPPORTED),
        ((4, 64, 3), 6, UnsearchedReason.TOO_SMALL),
        ((0, 64, 64, 3), 6, UnsearchedReason.NO_FRAMES),
        ((2, 64, 64, 3), np.inf, UnsearchedReason.UNSUPPORTED),
        ((65, 63, 3), np.inf, None),
    ],
)
def test_split_array_into_batches_marks_unusable_array(shape, fps, expected):
    (batch,) = split_array_into_batches("feed", np.zeros(shape, np.uint8), fps)
    assert batch.window.unsearched_reason == expected


def test_transforms_reject_invalid_settings_on_construction():
    for construct in (lambda: ReadVideo("a.mp4", fps=0), lambda: TrackObjects(sensitivity="extreme")):
        with pytest.raises(InvalidSettingError):
            construct()

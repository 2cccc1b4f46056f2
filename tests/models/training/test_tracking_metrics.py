import pytest
from scipy import stats

from seaspot.models.training.datasets.mot import MotBox, read_mot_file
from seaspot.models.training.evaluation.detection_metrics import match_detections
from seaspot.models.training.evaluation.intervals import compute_proportion_interval, compute_rate_interval
from seaspot.models.training.evaluation.recall import compute_recall_by_group
from seaspot.models.training.evaluation.tracking_metrics import VideoFigures, VideoScan, score_video
from seaspot.schemas.detection import Box, Detection, Surface
from seaspot.schemas.errors import DatasetError
from seaspot.schemas.labels import Label

FRAME_TIMES_S = {frame: (frame - 1) / 2 for frame in range(1, 21)}


def make_track(track_id, left, frames=range(1, 21), is_ignored=False):
    return [MotBox(frame, track_id, Box(left, 0, 20, 20), is_ignored) for frame in frames]


def compute_figures(labels, boxes, alert_times_s):
    return VideoFigures.from_scores([score_video(labels, VideoScan(boxes, alert_times_s, FRAME_TIMES_S, 10))])


def test_score_video_counts_found_false_and_repeated_contacts():
    labels = make_track(1, 0, range(5, 21)) + make_track(2, 100) + make_track(3, 200, is_ignored=True)
    boxes = make_track(7, 0, range(5, 12)) + make_track(8, 0, range(12, 21)) + make_track(9, 200) + make_track(4, 300)
    figures = compute_figures(labels, boxes, {7: 3.5, 8: 7, 9: 1, 4: 1})
    assert (figures.objects, figures.found, figures.false_contacts, figures.repeated_contacts) == (2, 1, 1, 1)
    assert (figures.median_alert_s, figures.false_per_hour) == (1.5, 360)


def test_hota_halves_association_for_a_track_that_is_split_in_two():
    boxes = make_track(1, 0, range(1, 11)) + make_track(2, 0, range(11, 21))
    figures = compute_figures(make_track(1, 0), boxes, {1: 0, 2: 0})
    assert (figures.det_a, figures.ass_a, figures.hota) == pytest.approx((1, 0.5, 0.5**0.5))


def test_video_without_objects_has_only_false_contacts():
    figures = compute_figures([], make_track(1, 0), {1: 0})
    assert (figures.false_contacts, figures.hota, figures.median_alert_s) == (1, None, None)


@pytest.mark.parametrize("count", [0, 2, 5])
def test_intervals_are_exact(count):
    assert compute_proportion_interval(count, 5) == pytest.approx(stats.binomtest(count, 5).proportion_ci())
    assert stats.poisson.cdf(count, 2 * compute_rate_interval(count, 2)[1]) == pytest.approx(0.025)


def test_recall_is_grouped_by_kind_and_size_and_omits_detections_ashore():
    labels = [
        Label(Box(0, 0, 10, 10), "person"),
        Label(Box(100, 0, 40, 40), "boat"),
        Label(Box(200, 0, 9, 9), "person"),
    ]
    detections = [
        Detection(1, label.box, score, "object") for label, score in zip(labels, (0.9, 0.9, 0.1), strict=True)
    ]
    detections[1] = detections[1]._replace(surface=Surface.LAND)
    detections.append(Detection(1, Box(300, 0, 9, 9), 0.9, "boat", surface=Surface.SKY))
    matches = match_detections([(labels, detections)])
    assert matches.compute_rates(0.5)["false_per_photo"] == 0
    assert [row[:3] for row in compute_recall_by_group([labels], matches, 0.5)] == [
        ("all", 3, 1),
        ("person", 2, 1),
        ("boat", 1, 0),
        ("8 to 16 px", 2, 1),
        ("32 to 96 px", 1, 0),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "2,5,11,21,30,40,1,-1,-1,-1\n",
        "\ufeff2, 5, 11.0, 21, 30, 40,\r\n,,,\r\n",
        "2  5 11 21 30 40",
        "2;5;11;21;30;40",
        '"2",5,11,21,30,40',
    ],
)
def test_read_mot_file_accepts_common_spellings(tmp_path, text):
    (path := tmp_path / "gt.txt").write_text(text, "utf-8")
    assert read_mot_file(path) == [MotBox(2, 5, Box(10, 20, 30, 40))]


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,x,y,w,h",
        "0,1,1,1,9,9",
        "1,-1,1,1,9,9,0.8",
        "1,1,1,1,9",
        "1,1,1,1,9,nan",
        "1,1,1,1,0,9",
        "1,1,1,1,9,9\n" * 2,
    ],
)
def test_read_mot_file_rejects_malformed_labels(tmp_path, text):
    (path := tmp_path / "gt.txt").write_text(text)
    with pytest.raises(DatasetError):
        read_mot_file(path)

"""Evaluates models on labelled video, by scanning it as a crew would."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..connectors.media.frame_index import read_frame_index
from ..connectors.media.frame_sequence import write_lossless_video
from ..mission.store.connection import open_store
from ..mission.store.source_files import read_file_rows
from ..mission.video_scan import read_video_scan
from ..models.training.datasets.mot import LabeledVideo
from ..models.training.evaluation.tracking_metrics import VideoFigures, VideoScore, score_video
from ..schemas.errors import DatasetError, UnreadableMediaError
from ..schemas.scan import ScanSettings
from .scan import scan


@dataclass(frozen=True)
class VideoEvaluation:
    name: str  # of the model
    pooled: VideoFigures
    videos: dict[str, VideoFigures]
    alert_delays_s: dict[str, dict[int, float | None]]  # by video, then by object id; None for a missed object


def evaluate_videos(
    videos: Sequence[LabeledVideo], models: Mapping[str, ScanSettings]
) -> tuple[list[VideoEvaluation], list[str]]:
    """Returns the evaluation of each of `models`, and a caution for each gap in a scan.

    Each video is a mission of its own, so that no contact is merged with another video's.

    Raises:
        DatasetError: A video cannot be read, or its labels go past its end.
    """
    for video in videos:
        _validate_frame_numbers(video)
    scores: dict[str, dict[str, VideoScore]] = defaultdict(dict)
    cautions = []
    for video in videos:
        with tempfile.TemporaryDirectory(prefix="seaspot-") as directory:
            path = video.files[0]
            if video.frame_rate:
                write_lossless_video(video.files, video.frame_rate, path := Path(directory, "frames.mp4"))
            for index, (name, settings) in enumerate(models.items()):
                summary = scan([str(path)], mission := Path(directory, f"mission-{index}"), settings)
                if not summary.frames_analysed:
                    raise DatasetError(f"{video.name}: no frame of it could be analyzed")
                cautions += [f"{video.name}: {gap.reason}" for gap in summary.skipped]
                with open_store(mission) as store:
                    feed = read_file_rows(store)[0][0]
                    scores[name][video.name] = score_video(video.labels, read_video_scan(store, feed))
    return [_pool_scores(name, by_video) for name, by_video in scores.items()], list(dict.fromkeys(cautions))


def _validate_frame_numbers(video: LabeledVideo) -> None:
    frame_count = len(video.files)
    if not video.frame_rate:
        try:
            with video.files[0].open("rb") as file:
                frame_count = len(read_frame_index(file).times_s) - 1
        except UnreadableMediaError as error:
            raise DatasetError(f"{video.files[0]}: {error}") from error
    if (last_frame := max((label.frame for label in video.labels), default=0)) > frame_count:
        raise DatasetError(f"{video.label_path}: it labels frame {last_frame}, but the video has {frame_count} frames")


def _pool_scores(name: str, scores: dict[str, VideoScore]) -> VideoEvaluation:
    return VideoEvaluation(
        name,
        VideoFigures.from_scores(list(scores.values())),
        {video: VideoFigures.from_scores([score]) for video, score in scores.items()},
        {video: score.alert_delays_s for video, score in scores.items()},
    )

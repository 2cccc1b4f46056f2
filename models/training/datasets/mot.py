"""Finds labelled video, and parses MOTChallenge files: one line for each box, with frames and pixels counted from 1."""

import configparser
import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ....connectors.media.suffixes import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from ....connectors.storage.walk import walk_files
from ....schemas.detection import Box
from ....schemas.errors import DatasetError

COLUMNS = "frame,id,left,top,width,height"
SEPARATORS = ";,\t "
LABEL_FILE, SEQUENCE_INFO_FILE = "gt.txt", "seqinfo.ini"


class MotBox(NamedTuple):
    frame: int  # from 1
    id: int  # of the object or the contact
    box: Box
    is_ignored: bool = False  # a label that is neither a miss nor the cause of a false contact


@dataclass(frozen=True)
class LabeledVideo:
    """A video file, or the frames of one as images."""

    name: str
    label_path: Path
    labels: list[MotBox]
    files: list[Path]  # the video, or its frames in order
    frame_rate: float | None = None  # None for a video file


def read_mot_file(path: Path) -> list[MotBox]:
    """Returns the boxes in a MOTChallenge file. One whose seventh column is 0 is marked as ignored.

    Raises:
        DatasetError: A line is malformed, or repeats an id in its frame.
    """
    boxes, keys = [], set()
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    for line_number, line in enumerate(lines, 1):
        if not line.strip(SEPARATORS):
            continue
        try:
            boxes.append(box := _parse_line(line))
            if not box.is_ignored and box[:2] in keys:
                raise ValueError(f"id {box.id} is in frame {box.frame} twice; each object needs its own id")
        except (ValueError, csv.Error) as error:
            raise DatasetError(f"{path}, line {line_number}: {error}") from None
        keys.update([] if box.is_ignored else [box[:2]])
    return boxes


def find_labeled_videos(root: Path) -> tuple[list[LabeledVideo], list[Path]]:
    """Returns the labelled videos at `root`, a video or a directory tree, and the videos there that have no labels.

    A video's labels are `NAME.txt` beside it. A sequence is a directory with `gt/gt.txt` or `gt.txt`, and with one
    video or with `seqinfo.ini` and its frames.
    """
    files = [root] if root.is_file() else list(walk_files(root, lambda name: not name.startswith(".")))
    files = [path for path in files if not path.name.startswith("._")]
    video_paths = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    label_paths = {video: label for video in video_paths if (label := video.with_suffix(".txt")).is_file()}
    videos = [
        LabeledVideo(_get_name(video, root), label, read_mot_file(label), [video])
        for video, label in label_paths.items()
    ]
    for label in (path for path in files if path.name == LABEL_FILE and path not in label_paths.values()):
        directory = label.parent.parent if label.parent.name == "gt" else label.parent
        own_videos = [video for video in video_paths if video.parent == directory]
        if len(own_videos) > 1:
            raise DatasetError(f"{label}: {directory} has {len(own_videos)} videos; name each one's labels NAME.txt")
        if not (own_videos and own_videos[0] in label_paths):
            media, frame_rate = (own_videos, None) if own_videos else _list_frames(directory)
            videos.append(LabeledVideo(_get_name(directory, root), label, read_mot_file(label), media, frame_rate))
    labeled_paths = {video.files[0] for video in videos}
    return videos, [video for video in video_paths if video not in labeled_paths]


def _parse_line(line: str) -> MotBox:
    delimiter = next((character for character in ";,\t" if character in line), " ")
    fields = next(csv.reader([line.strip(SEPARATORS)], delimiter=delimiter, skipinitialspace=True))
    try:
        frame, object_id, left, top, width, height, *rest = values = list(map(float, fields[:7]))
    except ValueError:
        raise ValueError(f"expected the numbers {COLUMNS}, with no header, not {line[:60]!r}") from None
    if not (all(map(math.isfinite, values)) and frame.is_integer() and object_id.is_integer()):
        raise ValueError(f"frame and id must be whole numbers, and the others finite, not {line[:60]!r}")
    if frame < 1:
        raise ValueError(f"the frame is {frame:g}, but frames count from 1")
    if min(width, height) <= 0:
        raise ValueError(f"the box's width and height must be positive, not {width:g} and {height:g}")
    if object_id < 0 and rest != [0]:
        raise ValueError(f"the id is {object_id:g}, but each object needs an id from 0 that it keeps in every frame")
    return MotBox(int(frame), int(object_id), Box(left - 1, top - 1, width, height), rest == [0])


def _list_frames(directory: Path) -> tuple[list[Path], float]:
    """Returns a sequence's images in order, and its frame rate."""
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read(directory / SEQUENCE_INFO_FILE, "utf-8-sig")
        if not 0 < (frame_rate := info.getfloat("Sequence", "frameRate")) <= 1000:
            raise ValueError(f"frameRate is {frame_rate:g}")
    except (configparser.Error, ValueError) as error:
        expected = f"a video, or a {SEQUENCE_INFO_FILE} with [Sequence] and frameRate=N"
        raise DatasetError(f"{directory}: it needs {expected}: {str(error).splitlines()[0]}") from None
    image_directory = directory / info.get("Sequence", "imDir", fallback="img1")
    paths = [path for path in image_directory.glob("[!.]*") if path.suffix.lower() in PHOTO_SUFFIXES]
    paths_by_number = {int(path.stem): path for path in paths if path.stem.isdecimal()}
    if not paths or sorted(paths_by_number) != list(range(1, len(paths) + 1)):
        raise DatasetError(f"{image_directory}: its images must be numbered from 1 with no gap, as in 000001.jpg")
    return [paths_by_number[number] for number in sorted(paths_by_number)], frame_rate


def _get_name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if root in path.parents else path.resolve().name

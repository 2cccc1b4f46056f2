"""Settings for analyzing video and photos, recorded or live."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .detection import KINDS
from .errors import InvalidSettingError
from .object_detector import DetectorReference, ObjectDetector
from .settings.fields import Settings, define_setting, make_choice_parser, make_list_parser, make_range_parser

THRESHOLD_ODDS_FACTORS = {
    "low": 2.0,
    "normal": 1.0,
    "high": 0.5,
}  # by sensitivity; multiplies the odds at the model's threshold
IGNORED_KIND, OTHER_CLASSES = "ignore", "*"  # in `model_classes`
MIN_TILE_PX = 128

ModelSource = Path | str | os.PathLike[str] | ObjectDetector | DetectorReference | None


def _parse_frame_rate(text: str) -> float:
    return math.inf if text.lower() == "all" else make_range_parser(0.01, 1000)(text)


def _parse_directory_or_url(text: str) -> Path | str:
    return text if "://" in text else Path(text)


def _parse_class_rule(text: str) -> str:
    name, _, kind = text.rpartition("=")
    if not name.strip():
        raise ValueError("must be CLASS=KIND, as in swimmer=person,bird=ignore")
    return f"{name.strip()}={make_choice_parser((*KINDS, IGNORED_KIND))(kind)}"


def _parse_tile_size(text: str) -> int:
    return 0 if text.strip() == "0" else make_range_parser(MIN_TILE_PX, 16384, int)(text)


@dataclass(frozen=True)
class ScanSettings(Settings):
    fps: float = define_setting(
        6.0,
        "frames to analyse in each second of video, or 'all'. Higher is slower, and gives faint objects more chances",
        _parse_frame_rate,
    )
    sensitivity: Literal["low", "normal", "high"] = define_setting(
        "normal", "'high' finds fainter objects and raises more false alarms; 'low' does the opposite"
    )
    min_score: float | None = define_setting(
        None,
        "the lowest score, from 0 to 1, that is written to detections.jsonl; the contacts do not change (default: "
        "the detector's threshold)",
        make_range_parser(0, 1),
        is_stored=False,
    )
    preset: Literal["default", "paper"] = define_setting(
        "default", "the detection method: 'paper' is the published one, for comparison"
    )
    model: ModelSource = define_setting(
        None,
        "a model folder that `seaspot train` wrote, or a YOLO or DETR .onnx file (default: the model that comes with "
        "seaspot)",
        _parse_directory_or_url,
    )
    model_classes: tuple[str, ...] = define_setting(
        (),
        "the kinds of an .onnx model's classes, by name or id, as in swimmer=person,3=boat,bird=ignore; '*' is each "
        "class that is not named like a person or a boat (default: those are objects)",
        make_list_parser(_parse_class_rule),
    )
    model_threshold: float | None = define_setting(
        None,
        "the score at which an .onnx model's detection raises an alarm (default: 0.25 for YOLO, 0.5 for DETR)",
        make_range_parser(0.01, 0.99),
    )
    model_tile: int | None = define_setting(
        None,
        "the longer side, in pixels of the frame, of the tiles that an .onnx model sees besides the whole frame; 0 is "
        "faster, and misses small objects (default: the model's input size)",
        _parse_tile_size,
    )
    device: Literal["auto", "cpu", "gpu"] = define_setting(
        "auto",
        "the processor that runs the neural networks; 'auto' uses a GPU if there is a usable one",
        is_stored=False,
    )

    def __post_init__(self) -> None:
        if isinstance(self.model, ObjectDetector):
            object.__setattr__(self, "model", DetectorReference(self.model))
        elif not isinstance(self.model, str | os.PathLike | DetectorReference | None):
            expected = "a path, or an object with `class_names` and `predict`"
            raise InvalidSettingError(f"model must be {expected}, not {type(self.model).__name__}")
        super().__post_init__()
        if self.is_external_model and self.preset != "default":
            raise InvalidSettingError(f"--preset {self.preset} takes a classifier's directory, not {self.model}")
        if not self.is_external_model and (self.model_classes or self.model_threshold or self.model_tile is not None):
            raise InvalidSettingError("--model-classes, --model-threshold and --model-tile need --model FILE.onnx")

    @property
    def is_external_model(self) -> bool:
        """Whether `model` is an ONNX export or a Python detector, and not a seaspot model."""
        return isinstance(self.model, DetectorReference) or str(self.model).lower().endswith(".onnx")

    def get_threshold(self, model_threshold: float) -> float:
        """Returns the model's alarm threshold, adjusted for `sensitivity`."""
        odds = model_threshold / (1 - model_threshold) * THRESHOLD_ODDS_FACTORS[self.sensitivity]
        return odds / (1 + odds)

    def get_min_written_score(self, threshold: float) -> float:
        """Returns the lowest score that is written to detections.jsonl."""
        return threshold if self.min_score is None else self.min_score


@dataclass(frozen=True)
class ExistingMissionPolicy(Settings):
    """What to do with an existing mission. By default an interrupted scan is resumed, and other input is refused."""

    add: bool = define_setting(False, "add to the mission that is already in --out, keeping its contacts and decisions")
    overwrite: bool = define_setting(
        False, "delete the mission that is already in --out, with its contacts and decisions, and start again"
    )

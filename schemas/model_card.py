"""A model directory: `model.json`, and each network's ONNX graph and Keras weights. None of it is executable."""

import dataclasses
import json
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from .errors import ModelError, UnsupportedVersionError

FORMAT_VERSION = 2  # version 1 has no `config`, and its detectors have no dense network
CARD_FILE_NAME = "model.json"
BUNDLED_MODELS_DIRECTORY = Path(__file__).parents[1] / "models" / "weights"

ModelKind = Literal["detector", "classifier"]


class NetworkRole(StrEnum):
    """The values are the stems of the networks' file names."""

    FUSION = "finder"
    VERIFIER = "checker"
    DENSE = "dense"
    CLASSIFIER = "classifier"
    EXTERNAL = "external"  # an ONNX export or a Python detector, which has no model directory


@dataclass(frozen=True)
class ModelCard:
    kind: ModelKind
    threshold: float  # the score at which one photo raises an alarm
    architecture: dict[str, Any] = field(default_factory=dict)  # the arguments that its networks are built with
    training: dict[str, Any] = field(default_factory=dict)  # data, settings and metrics, for people to read
    format_version: int = FORMAT_VERSION
    config: dict[str, Any] = field(default_factory=dict)  # values of DetectorConfig; missing ones take their defaults

    @classmethod
    def load(cls, directory: Path, kind: ModelKind | None = None) -> "ModelCard":
        """Reads the card in `directory`. Raises ModelError if there is none, or if its kind is not `kind`."""
        try:
            fields = json.loads((directory / CARD_FILE_NAME).read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UnsupportedVersionError(f"{directory}: this model was made by a newer seaspot; upgrade to use it")
            card = cls(**fields)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ModelError(f"{directory}: not a model directory, as it has no readable {CARD_FILE_NAME}") from error
        if kind and card.kind != kind:
            raise ModelError(f"{directory}: this model is a {card.kind}, and a {kind} is needed")
        return card

    def save(self, directory: Path) -> None:
        """Writes the card. Call it last, because the card marks `directory` as complete."""
        partial = directory / f"{CARD_FILE_NAME}.partial"
        partial.write_text(json.dumps(dataclasses.asdict(self), indent=2) + "\n", encoding="utf-8")
        partial.replace(directory / CARD_FILE_NAME)

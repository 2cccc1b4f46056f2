"""Loads a classifier from its model directory."""

import dataclasses
import zipfile
import zlib
from pathlib import Path

import keras

from ...schemas.errors import ModelError
from ...schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from ...schemas.settings.classifier import Architecture
from ..runtime.keras_weights import load_weights
from .networks import build_classifier

BUNDLED_CLASSIFIER = BUNDLED_MODELS_DIRECTORY / "paper"


def get_architecture(card: ModelCard) -> Architecture:
    return Architecture(**{field.name: card.architecture[field.name] for field in dataclasses.fields(Architecture)})


def load_classifier(directory: Path) -> keras.Model:
    card = ModelCard.load(directory, "classifier")
    try:
        normalization_stats = card.architecture["grey_mean"], card.architecture["grey_deviation"]
        return load_weights(build_classifier(get_architecture(card), *normalization_stats), directory)
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelError(
            f"{directory}: its weights are damaged or another model's; copy the whole directory again"
        ) from error

"""Loads a model directory's POD curve, provided that it was measured on that model."""

import hashlib
import logging
from pathlib import Path

from ...schemas.model_card import ModelCard
from ...schemas.pod import CURVE_FILE_NAME, PodCurve

_logger = logging.getLogger(__name__)


def load_model_curve(directory: Path) -> PodCurve | None:
    """Returns None if there is no curve, or if the networks changed or the threshold rose after it was measured.

    Raises ModelError if the curve or the model card is damaged.
    """
    if not (curve := PodCurve.load(directory)):
        return None
    if (
        curve.weights_digest != compute_weights_digest(directory)
        or curve.threshold < ModelCard.load(directory).threshold
    ):
        _logger.warning(
            "%s was measured with other weights or a lower threshold, so the probability of detection is unknown",
            directory / CURVE_FILE_NAME,
        )
        return None
    return curve


def compute_weights_digest(directory: Path) -> str:
    """Returns a digest of the ONNX graphs in a model directory."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.onnx")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]

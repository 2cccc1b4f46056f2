"""Writes the evaluation report: a self-contained HTML page, and the same metrics as JSON."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...models.training.datasets.tfrecord import Dataset
from ...models.training.evaluation.classifier import ClassifierEvaluation
from ...models.training.evaluation.detector import DetectorEvaluation
from .evaluation_files import write_evaluation_files

# On the paper's own unpublished photos, with an i9-13900KF and an RTX 4090. Its fusion F1 follows from its 91 errors.
PUBLISHED_METRICS = {
    "region": {"accuracy": 0.72, "precision": 0.84, "recall": 0.58, "f1": 0.68, "images_per_s": 143},
    "fusion": {"accuracy": 0.97, "precision": 0.99, "recall": 0.96, "f1": 0.985, "images_per_s": 37},
}


def write_evaluation_report(
    output_directory: Path,
    dataset: Dataset,
    classifiers: Sequence[ClassifierEvaluation],
    detectors: Sequence[DetectorEvaluation],
    cautions: Sequence[str],
) -> Path:
    manifest = dataset.manifest
    document = {
        "dataset": {"fingerprint": manifest.fingerprint, "images": manifest.image_count, "sources": manifest.sources},
        "cautions": cautions,
        "classifiers": [_encode_classifier(classifier) for classifier in classifiers],
        "detectors": [detector.to_json() for detector in detectors],
        "published": PUBLISHED_METRICS,
    }
    filters = {"base64": _encode_base64, "learning_curves": _plot_learning_curves, "recall_curves": _plot_recall_curves}
    context = {
        "directory": dataset.directory,
        "manifest": manifest,
        "image_count": manifest.image_count,
        "classifiers": classifiers,
        "detectors": detectors,
        "cautions": cautions,
        "published": PUBLISHED_METRICS,
    }
    return write_evaluation_files(output_directory, document, "evaluation.html", filters, context)


def _encode_classifier(classifier: ClassifierEvaluation) -> dict[str, object]:
    metrics = {name: getattr(classifier.pooled, name) for name in ("accuracy", "precision", "recall", "f1")}
    return msgspec.to_builtins(classifier) | metrics


def _plot_learning_curves(classifier: ClassifierEvaluation) -> bytes:
    figure = Figure((9, 3), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for fold in classifier.folds:
            for split, color in (("train", "tab:blue"), ("validation", "tab:orange")):
                values = [getattr(epoch, f"{split}_{metric}") for epoch in fold.curve]
                label = split if fold is classifier.folds[0] else None
                axes.plot(range(1, len(values) + 1), values, ".-", color=color, alpha=0.6, label=label)
        axes.set(xlabel="epoch", ylabel=metric)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return _encode_png(figure)


def _plot_recall_curves(detectors: Sequence[DetectorEvaluation]) -> bytes:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    lines = [axes.plot(detector.recall, detector.precision)[0] for detector in detectors]
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for text in axes.legend(lines, [detector.name for detector in detectors], loc="lower left").get_texts():
        text.set_parse_math(False)
    return _encode_png(figure)


def _encode_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

"""Compare models on a dataset or on labelled video, in one page and one JSON file."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...schemas.dataset import MANIFEST_FILE, Manifest
from ...schemas.errors import DatasetError, InvalidSettingError
from ...schemas.model_card import ModelCard
from ...schemas.scan import ScanSettings
from ..arguments import add_flags
from ..console.model_table import print_model_table
from ..console.tensorflow_logging import load_tensorflow

if TYPE_CHECKING:
    from ...models.model import Model
    from ...models.training.evaluation.detector import DetectorEvaluation

SHIPPED = Path("shipped")
PRESETS = {"detector": "default", "classifier": "paper"}
SHARED_FLAGS = "fps", "sensitivity"
EXTERNAL_MODEL_FLAGS = "model_classes", "model_threshold", "model_tile"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        help="a directory made by `seaspot dataset`, or video with MOTChallenge labels: a file or a directory",
    )
    parser.add_argument(
        "models",
        nargs="*",
        type=Path,
        metavar="MODEL",
        help="model directories, .onnx files, or 'shipped' (default: shipped)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory for the report")
    parser.add_argument(
        "--validation-images", type=int, metavar="N", help="classifiers score N images of each fold (default: all)"
    )
    parser.add_argument("--model", type=Path, action="append", default=[], help="another MODEL")
    add_flags(parser, ScanSettings, "searching", names=SHARED_FLAGS + EXTERNAL_MODEL_FLAGS)


def run(args: argparse.Namespace) -> int:
    if args.validation_images is not None and args.validation_images < 2:
        raise InvalidSettingError("--validation-images must be at least 2")
    path = Path(args.dataset)
    is_dataset = "://" in args.dataset or (path / MANIFEST_FILE).exists()
    page, cautions = _evaluate_photos(args) if is_dataset else _evaluate_videos(args)
    for caution in cautions:
        print(f"seaspot: {caution}", file=sys.stderr)
    print(f"Report: {page}")
    return 0


def _evaluate_videos(args: argparse.Namespace) -> tuple[Path, list[str]]:
    from ...models.training.datasets.mot import find_labeled_videos

    videos, unlabeled_paths = find_labeled_videos(Path(args.dataset))
    if not videos:
        expected = f"a dataset, which has a {MANIFEST_FILE}, nor video with labels in NAME.txt or gt/gt.txt"
        raise DatasetError(f"{args.dataset}: it is not {expected}")
    from ...pipelines.evaluate import evaluate_videos
    from ..views.video_evaluation_report import format_video_figures, write_video_evaluation_report

    settings, _ = _load_models(args, ["detector"])
    args.out.mkdir(parents=True, exist_ok=True)
    evaluations, cautions = evaluate_videos(videos, settings)
    cautions += [f"{video.label_path} is empty, so every contact is false" for video in videos if not video.labels]
    cautions += [f"{path} was left out, as it has no {path.with_suffix('.txt').name}" for path in unlabeled_paths]
    for evaluation in evaluations:
        print(f"{evaluation.name}: {format_video_figures(evaluation.pooled)}")
    return write_video_evaluation_report(args.out, evaluations, cautions), cautions


def _evaluate_photos(args: argparse.Namespace) -> tuple[Path, list[str]]:
    load_tensorflow()
    from ...models.training.datasets.tfrecord import Dataset
    from ...models.training.evaluation.classifier import evaluate_classifiers
    from ...models.training.evaluation.detector import evaluate_detectors
    from ..views.evaluation_report import write_evaluation_report

    dataset = Dataset.open(args.dataset)
    _, models = _load_models(args, list(PRESETS) if dataset.manifest.boxed else ["classifier"])
    args.out.mkdir(parents=True, exist_ok=True)
    detectors = evaluate_detectors({name: model for name, model in models.items() if _is_detector(model)}, dataset)
    classifier_directories = {name: model.directory for name, model in models.items() if not _is_detector(model)}
    classifiers = evaluate_classifiers(classifier_directories, dataset, args.validation_images)
    cautions = [
        f"{name} learnt from a set named {source}, which is in this dataset too: its figures may flatter it."
        for name, model in models.items()
        for source in sorted(_find_trained_sources(model.card.training, dataset.manifest))
    ]
    cautions += [
        f"{name} does not record its training photos: if any are in this dataset, its figures flatter it."
        for name, model in models.items()
        if model.external
    ]
    page = write_evaluation_report(args.out, dataset, classifiers, detectors, cautions)
    for result in classifiers:
        pooled = result.pooled
        print(f"{result.name}: accuracy {pooled.accuracy:.3f}, F1 {pooled.f1:.3f} on {pooled.total:,} images")
    for result in detectors:
        print(_format_detector_result(result))
    return page, cautions


def _is_detector(model: "Model") -> bool:
    return model.card.kind == "detector"


def _format_detector_result(result: "DetectorEvaluation") -> str:
    figures = result.figures["all"]
    summary = f"find AP {figures['find_ap']:.3f}" if figures["objects"] else "nothing to find"
    recalls = [
        f"recall of {row.group}: {row.found:,} of {row.objects:,} (95%: {row.interval[0]:.2f} to {row.interval[1]:.2f})"
        for row in result.recall_by_group
    ]
    # The first interval, of all objects, shares AP's line, so that AP is never read without the sample's size.
    heading = ", ".join([f"{result.name}: {summary} on {figures['photos']:,} photos", *recalls[:1]])
    return "\n  ".join([heading, *recalls[1:]])


def _load_models(
    args: argparse.Namespace, default_kinds: Sequence[str]
) -> tuple[dict[str, ScanSettings], dict[str, "Model"]]:
    """Returns each model's settings and the model, which is validated as for a scan.

    A model is named after its file or directory, or by its path where two names are equal. "shipped" is the bundled
    model of each other model's kind, or else of each of `default_kinds`.
    """
    from ...models.model import Model

    arguments = [*args.models, *args.model] or [SHIPPED]
    paths = {path.resolve(): path for path in arguments if path != SHIPPED}
    shared, external = ({name: getattr(args, name) for name in names} for names in (SHARED_FLAGS, EXTERNAL_MODEL_FLAGS))
    names, settings, kinds = [path.name for path in paths], {}, set()
    for resolved, path in paths.items():
        is_external = ScanSettings(model=path).is_external_model
        kinds.add(kind := "detector" if is_external else ModelCard.load(path).kind)
        own: dict[str, Any] = external if is_external else {"preset": PRESETS.get(kind, "default")}
        name = resolved.name if names.count(resolved.name) == 1 else str(path)
        settings[name] = ScanSettings(model=path, device="cpu", **shared | own)
    if not any(item.is_external_model for item in settings.values()):
        ScanSettings(**external)  # rejects a flag that would have no effect
    for kind, preset in PRESETS.items():
        if SHIPPED in arguments and kind in (kinds or default_kinds):
            flags: dict[str, Any] = shared | {"preset": preset}
            settings[f"shipped {kind}"] = ScanSettings(device="cpu", **flags)
    for item in settings.values():
        print_model_table(item)
    return settings, {name: Model.from_settings(item) for name, item in settings.items()}


def _find_trained_sources(training: dict, manifest: Manifest, is_parent: bool = False) -> set[str]:
    """Returns the dataset's sources that the model, or an ancestor, was trained on with no known fold held out."""
    is_same_dataset = training.get("dataset") == manifest.fingerprint
    may_overlap = (
        is_parent if is_same_dataset else manifest.boxed
    )  # every other dataset calls its sources positive and negative
    sources = training.get("photos", {}).keys() & manifest.sources.keys() if may_overlap else set()
    parent = training.get("started_from")
    return sources | _find_trained_sources(parent, manifest, True) if parent else sources

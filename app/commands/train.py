"""Train the detector, or one of the paper's classifiers, on a dataset. Run it again to resume."""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from ...schemas.errors import InvalidSettingError, OutputExistsError
from ...schemas.metrics import ConfusionMatrix, FoldResult
from ...schemas.model_card import BUNDLED_MODELS_DIRECTORY, CARD_FILE_NAME, ModelCard
from ...schemas.settings.classifier import Architecture, ClassifierTraining, Network
from ...schemas.settings.detector_training import DetectorTraining
from ..arguments import add_flags, parse_folds, read_flags
from ..console.tensorflow_logging import load_tensorflow
from ..console.training_progress import show_training_progress

if TYPE_CHECKING:
    from ...models.training.datasets.tfrecord import Dataset

SHARED_SETTINGS = {"seed", "start_from"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.conflict_handler = "resolve"  # both kinds of training have a seed
    parser.add_argument("dataset", metavar="DATASET", help="a directory made by `seaspot dataset`")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the directory that the new model is written to"
    )
    parser.add_argument(
        "--network",
        choices=("detector", *get_args(Network)),
        help="what to train (default: the detector on a boxed dataset, and otherwise the fusion classifier)",
    )
    parser.add_argument(
        "--validate",
        metavar="FOLDS",
        help="a classifier trains once with each of these folds held out, and the last is kept: numbers with commas, "
        "'all' to cross-validate, or 'none' to train on everything (default: 0)",
    )
    add_flags(parser, Architecture, "a classifier's architecture")
    add_flags(parser, ClassifierTraining, "a classifier's training")
    add_flags(parser, DetectorTraining, "the detector's training; --start-from and --seed serve classifiers too")


@show_training_progress()
def run(args: argparse.Namespace) -> int:
    if (args.out / CARD_FILE_NAME).exists():
        raise OutputExistsError(f"{args.out}: it holds a finished model already; choose another --out")
    load_tensorflow()
    from ...models.training.datasets.tfrecord import Dataset

    dataset = Dataset.open(args.dataset)
    if args.network == "detector" or (args.network is None and _selects_detector(args, dataset)):
        _train_detector(args, dataset)
    else:
        _train_classifier(args, dataset)
    return 0


def _selects_detector(args: argparse.Namespace, dataset: "Dataset") -> bool:
    if args.start_from in (None, Path("shipped")):
        return dataset.manifest.boxed
    return ModelCard.load(args.start_from).kind == "detector"


def _train_detector(args: argparse.Namespace, dataset: "Dataset") -> None:
    unused = (
        _get_changed_flags(args, Architecture)
        + _get_changed_flags(args, ClassifierTraining)
        + ["--validate"] * bool(args.validate)
    )
    if unused:
        raise InvalidSettingError(
            f"{unused[0]} is for classifiers, and this trains the detector; choose one with --network"
        )
    settings, photos = read_flags(args, DetectorTraining), dataset.read_photos(dataset.folds)
    from ...models.pod.fitting import MIN_CUTOUT_COUNT, save_held_out_curve
    from ...models.training.detector.trainer import train_detector
    from ...models.training.evaluation.detector import get_report_photos
    from ...models.training.evaluation.leakage import hash_photo, save_training_hashes

    initial_directory = (
        BUNDLED_MODELS_DIRECTORY / "default" if settings.start_from == Path("shipped") else settings.start_from
    )
    _prepare_output_directory(
        args.out, {"dataset": dataset.manifest.fingerprint, "network": "detector", **vars(settings)}
    )
    held_out = set(get_report_photos(photos) if settings.hold_back else ())
    save_training_hashes((hash_photo(photo) for photo in photos if photo not in held_out), args.out, initial_directory)
    card = train_detector(photos, settings, args.out)
    dataclasses.replace(card, training=card.training | {"dataset": dataset.manifest.fingerprint}).save(args.out)
    if not (settings.hold_back and save_held_out_curve(args.out, photos)):
        print(f"Its probability of detection is unknown: that needs {MIN_CUTOUT_COUNT} held-out people or boats")
    print(f"To use it: seaspot scan INPUT --out MISSION --model {args.out}")


def _train_classifier(args: argparse.Namespace, dataset: "Dataset") -> None:
    from ...models.paper.loader import BUNDLED_CLASSIFIER, get_architecture, load_classifier
    from ...models.training.classifier.cross_validation import train_classifier
    from ...models.training.classifier.trainer import TrainingConfig
    from ...models.training.evaluation.leakage import hash_images, save_training_hashes

    if unused := _get_changed_flags(args, DetectorTraining):
        raise InvalidSettingError(f"{unused[0]} is for the detector, and this trains a classifier")
    folds = parse_folds(args.validate or "0", dataset.folds)
    architecture = read_flags(args, Architecture, network=args.network or "fusion")
    initial_directory = BUNDLED_CLASSIFIER if args.start_from == Path("shipped") else args.start_from
    if initial_directory:
        load_classifier(initial_directory)  # a damaged model is refused before any work is done
        architecture = get_architecture(ModelCard.load(initial_directory, "classifier"))
        if _get_changed_flags(args, Architecture) or args.network not in (None, architecture.network):
            raise InvalidSettingError(
                f"{args.start_from}: fine-tuning keeps its {architecture.network} network as it is built"
            )
    config = TrainingConfig(dataset, architecture, read_flags(args, ClassifierTraining), initial_directory)
    run_settings = {"dataset": dataset.manifest.fingerprint, **vars(architecture), **vars(config.settings)}
    _prepare_output_directory(args.out, run_settings | {"validate": folds, "start_from": initial_directory})
    save_training_hashes(hash_images(dataset, set(dataset.folds).difference(folds[-1:])), args.out, initial_directory)
    card = train_classifier(config, folds, args.out)
    if folds:
        pooled = ConfusionMatrix.pool(msgspec.convert(fold, FoldResult).confusion for fold in card.training["folds"])
        print(f"On {pooled.total:,} held-out images: accuracy {pooled.accuracy:.3f}, F1 {pooled.f1:.3f}")
    print(f"To use it: seaspot scan INPUT --out MISSION --preset paper --model {args.out}")


def _get_changed_flags(args: argparse.Namespace, settings: Any) -> list[str]:
    fields = [field for field in dataclasses.fields(settings) if field.metadata and field.name not in SHARED_SETTINGS]
    return ["--" + field.name.replace("_", "-") for field in fields if getattr(args, field.name) != field.default]


def _prepare_output_directory(directory: Path, run_settings: dict[str, Any]) -> None:
    """Records `run_settings`, or checks them against those of the run whose checkpoints are in `directory`."""
    from ...models.training.resume import check_resumable

    path = directory / "checkpoints" / "run.json"
    run_settings = json.loads(json.dumps(run_settings, default=str))
    if any(other != path for other in path.parent.rglob("*")) and path.exists():
        check_resumable(directory, json.loads(path.read_bytes()), run_settings)
        return
    if directory.is_file() or (not path.exists() and any(directory.glob("*"))):
        raise OutputExistsError(f"{directory}: it is not an empty directory; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run_settings), encoding="utf-8")

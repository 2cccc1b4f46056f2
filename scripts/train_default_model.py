"""Trains the bundled detector: `python scripts/train_default_model.py DATA OUT`. Run it again to resume.

OUT/holdout is trained from scratch on four of six folds. One other fold gives its threshold, and the last its figures.
OUT/default is that model, trained further on all six.
It keeps the threshold, and has the figures under `started_from`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from seaspot.models.model import ROLES
from seaspot.models.training.datasets.folds import REPORT_FOLD, THRESHOLD_FOLD
from seaspot.models.training.detector.default_sets import add_teacher_masks, assign_photo_folds, read_sets
from seaspot.models.training.detector.trainer import Split, train_on_split
from seaspot.models.training.evaluation.leakage import hash_photo, save_training_hashes
from seaspot.schemas.model_card import CARD_FILE_NAME, ModelCard
from seaspot.schemas.settings.detector_training import DetectorTraining

HOLDOUT_SETTINGS = DetectorTraining(dense_steps=20_000)
FINAL_STEPS = {"finder_steps": 10_000, "checker_steps": 5000, "dense_steps": 5000}


def train_model(split: Split, settings: DetectorTraining, output_directory: Path) -> None:
    """Does nothing if `output_directory` holds a finished model."""
    if (output_directory / CARD_FILE_NAME).exists():
        return
    output_directory.mkdir(parents=True, exist_ok=True)
    start = settings.start_from
    hashes = (hash_photo(photo.labelled) for photo in (*split.training, *split.calibration))
    save_training_hashes(hashes, output_directory, start)
    initial_directories = dict.fromkeys(ROLES["detector"], start) if start else {}
    train_on_split(split, settings, initial_directories, start and ModelCard.load(start), output_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds the labelled sets")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    photos = read_sets(args.data)
    folds = assign_photo_folds(photos)
    is_training = [fold not in (THRESHOLD_FOLD, REPORT_FOLD) for fold in folds]
    photos = add_teacher_masks(photos, is_training, args.out / "masks.npz")
    train_model(Split.from_folds(photos, folds), HOLDOUT_SETTINGS, holdout := args.out / "holdout")
    settings = replace(HOLDOUT_SETTINGS, start_from=holdout, hold_back=False, **FINAL_STEPS)
    train_model(Split(photos, [], []), settings, args.out / "default")


if __name__ == "__main__":
    main()

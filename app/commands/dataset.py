"""Make a training dataset from directories of photos, or from COCO or YOLO sets."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence

from ...schemas.dataset import SKIPPED_FILE, Manifest
from ...schemas.errors import InputError
from ...schemas.labels import PhotoFile
from ...schemas.settings.dataset import DatasetSettings
from ..arguments import add_flags, read_flags
from ..console.tensorflow_logging import load_tensorflow


def configure(parser: argparse.ArgumentParser) -> None:
    for flag, help_text in (
        ("--positive", "directories or globs of photos that show an object"),
        ("--negative", "directories or globs of photos of empty sea"),
        (
            "--boxed",
            "instead of --positive and --negative: COCO or YOLO sets, each a directory or its .json or .yaml file",
        ),
    ):
        parser.add_argument(flag, nargs="+", action="extend", default=[], metavar="DIR", help=help_text)
    parser.add_argument("--out", required=True, metavar="DIR", help="the directory that the dataset is written to")
    add_flags(parser, DatasetSettings)
    parser.set_defaults(beam_args=[])


def run(args: argparse.Namespace) -> int:
    from ...models.training.datasets.discovery import discover_photos, to_absolute_path
    from ...models.training.datasets.splits import DUPLICATE_REASON_PREFIX
    from ...pipelines.runner import parse_options

    settings, options = read_flags(args, DatasetSettings), parse_options(args.beam_args)
    if (args.positive or args.negative) if args.boxed else not (args.positive and args.negative):
        raise InputError("give both --positive and --negative, or --boxed alone")
    output_directory = to_absolute_path(args.out)
    photos = discover_photos(args.positive, args.negative, args.boxed, output_directory, settings.group)

    load_tensorflow()
    from ...pipelines.dataset import make_dataset

    print(f"Reading {len(photos):,} photos{_format_box_counts(photos) if args.boxed else ''}", file=sys.stderr)
    manifest, skipped = make_dataset(photos, output_directory, settings, options)
    _print_summary(manifest, args.out)
    for skipped_input in skipped[:5]:
        print(f"seaspot: skipped {skipped_input.source}: {skipped_input.reason}", file=sys.stderr)
    if skipped:
        print(f"seaspot: {len(skipped):,} skipped in all, listed in {SKIPPED_FILE}", file=sys.stderr)
    return 3 if any(not skipped_input.reason.startswith(DUPLICATE_REASON_PREFIX) for skipped_input in skipped) else 0


def _format_box_counts(photos: Sequence[PhotoFile]) -> str:
    """Summarizes the parsed labels, so that a misread set is noticed before the build."""
    kind_counts = Counter("to ignore" if label.ignore else label.kind for photo in photos for label in photo.labels)
    boxes = ", ".join(f"{count:,} {kind}" for kind, count in kind_counts.most_common()) or "none"
    group_count = len({(photo.source, photo.group) for photo in photos})
    empty_count = sum(not photo.labels for photo in photos)
    return f" ({empty_count:,} without a box) in {group_count:,} groups. Boxes: {boxes}"


def _print_summary(manifest: Manifest, output_directory: str) -> None:
    from ...models.training.datasets.canny_sweep import build_sweep_table, select_canny_thresholds

    counts = f"{manifest.photo_count:,} photos gave {manifest.image_count:,} images per representation"
    print(f"{counts}, in {output_directory}\n")
    print("fold  positive  negative")
    for fold in range(manifest.settings.folds):
        shards = [shard for shard in manifest.shards if shard.fold == fold]
        positive_count = sum(shard.positive_count for shard in shards)
        negative_count = sum(shard.negative_count for shard in shards)
        print(f"{fold:4}  {positive_count:8,}  {negative_count:8,}")
    print("\n  Canny  positive  negative  (mean value of the edge image)")
    table = build_sweep_table(manifest.sweep)
    for row in table:
        marker = "  picked" if row == select_canny_thresholds(table) else ""
        print(f"{row.canny_low:3}/{row.canny_high:3}  {row.positive:8.2f}  {row.negative:8.2f}{marker}")

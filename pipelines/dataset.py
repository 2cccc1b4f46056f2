"""Builds a dataset in three passes: read the photos' metadata, write the records, compute their statistics."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from ..connectors.storage.filesystem import delete_path, read_records, write_bytes
from ..models.training.datasets.preview import render_dataset_preview
from ..models.training.datasets.splits import ImageMetadata, plan_folds
from ..models.training.datasets.tfrecord import decode_tile
from ..models.training.datasets.validation import check_output_directory, check_sources_readable, check_tile_classes
from ..schemas.dataset import (
    CONTACT_SHEET_FILE,
    MANIFEST_FILE,
    PHOTOS_DIRECTORY,
    REPRESENTATIONS,
    SKIPPED_FILE,
    TEMP_DIRECTORY,
    EdgeMean,
    Manifest,
    Shard,
    compute_fingerprint,
)
from ..schemas.events import InputSkipped
from ..schemas.labels import PhotoFile
from ..schemas.settings.dataset import DatasetSettings
from ..transforms.dataset.shards import ReadImageMetadata, ShardPlan, WriteShards
from ..transforms.dataset.statistics import ComputeNormalizationStats, NormalizationStats, SweepCanny
from ..transforms.distribute import DistributeItems
from .runner import batch_pipeline, get_local_options, is_local, require_shared
from .runners.results import collect_results

TILES_PER_SHARD = 256  # halves or tiles: a worker holds about 50 MB of records at a time
TENSORFLOW_SCHEMES = (None, "gs")  # tensorflow-transform passes its graphs between workers as files


def make_dataset(
    photos: Sequence[PhotoFile], output_directory: str, settings: DatasetSettings, options: PipelineOptions
) -> tuple[Manifest, list[InputSkipped]]:
    """Writes a dataset to `output_directory`, and returns its manifest and the skipped photos."""
    require_shared(options, [*(photo.path for photo in photos), output_directory])
    check_output_directory(output_directory)
    try:
        shards, sources, skipped = write_images(photos, output_directory, settings, options)
        stats, sweep = compute_statistics(shards, output_directory, options)
    finally:
        delete_path(FileSystems.join(output_directory, TEMP_DIRECTORY))
    manifest = Manifest(
        fingerprint=compute_fingerprint(settings, shards),
        image_count=sum(shard.image_count for shard in shards),
        photo_count=sum(sources.values()),
        skipped_count=len(skipped),
        boxed=photos[0].positive is None,
        sources=sources,
        grey_mean=round(stats.mean, 3),
        grey_deviation=round(stats.deviation, 3),
        settings=settings,
        shards=shards,
        sweep=sweep,
    )
    skipped_lines = "".join(json.dumps(msgspec.to_builtins(skipped_input)) + "\n" for skipped_input in skipped)
    write_bytes(FileSystems.join(output_directory, SKIPPED_FILE), skipped_lines.encode())
    write_bytes(
        FileSystems.join(output_directory, CONTACT_SHEET_FILE), render_dataset_preview(shards, output_directory)
    )
    write_bytes(
        FileSystems.join(output_directory, MANIFEST_FILE), json.dumps(msgspec.to_builtins(manifest), indent=1).encode()
    )
    return manifest, skipped


def write_images(
    photos: Sequence[PhotoFile], output_directory: str, settings: DatasetSettings, options: PipelineOptions
) -> tuple[list[Shard], dict[str, int], list[InputSkipped]]:
    """Writes the shards. Returns them, the photo count of each source, and the skipped photos."""
    temp_directory = FileSystems.join(output_directory, TEMP_DIRECTORY)
    pipeline = batch_pipeline(options)
    results = collect_results(pipeline, pipeline | DistributeItems(photos) | ReadImageMetadata(), temp_directory)
    metadata_items = [result for result in results if isinstance(result, ImageMetadata)]
    unreadable = sorted(
        (result for result in results if isinstance(result, InputSkipped)), key=lambda result: result.source
    )
    check_sources_readable(photos, unreadable)
    folds, duplicates = plan_folds(metadata_items, settings.folds)

    # An earlier dataset in this directory is deleted only after the new input has been validated.
    for name in (MANIFEST_FILE, *REPRESENTATIONS, PHOTOS_DIRECTORY):
        delete_path(FileSystems.join(output_directory, name))
    pipeline = batch_pipeline(options)
    written = pipeline | DistributeItems(_plan_shards(folds, settings)) | WriteShards(output_directory, settings)
    shards = sorted(collect_results(pipeline, written, temp_directory))
    check_tile_classes(shards, settings.folds)
    sources = Counter(photo.source for fold in folds for photo in fold)
    return shards, dict(sorted(sources.items())), unreadable + duplicates


def compute_statistics(
    shards: Sequence[Shard], output_directory: str, options: PipelineOptions
) -> tuple[NormalizationStats, list[EdgeMean]]:
    temp_directory = FileSystems.join(output_directory, TEMP_DIRECTORY)
    paths = [FileSystems.join(output_directory, "grey", shard.name) for shard in shards if shard.image_count]

    def run_transforms(options: PipelineOptions, *transforms: beam.PTransform) -> list[Any]:
        pipeline = batch_pipeline(options)
        tiles = pipeline | DistributeItems(paths) | beam.FlatMap(read_records) | beam.Map(decode_tile)
        return collect_results(
            pipeline, [tiles | transform for transform in transforms] | beam.Flatten(), temp_directory
        )

    if find_spec("tensorflow_transform"):
        from ..transforms.dataset.tft_statistics import AnalyzeNormalizationStats

        probe = decode_tile(next(read_records(paths[0]))).png
        # TensorFlow cannot load from a directory with brackets in its name, which a user's may have.
        with tempfile.TemporaryDirectory() as local_directory:
            if is_local(options) or FileSystems.get_scheme(output_directory) in TENSORFLOW_SCHEMES:
                results = run_transforms(
                    options,
                    AnalyzeNormalizationStats(probe, local_directory if is_local(options) else temp_directory),
                    SweepCanny(),
                )
            else:
                results = run_transforms(
                    get_local_options(options), AnalyzeNormalizationStats(probe, local_directory)
                ) + run_transforms(options, SweepCanny())
    else:
        results = run_transforms(options, ComputeNormalizationStats(), SweepCanny())
    stats = next(result for result in results if isinstance(result, NormalizationStats))
    return stats, sorted(result for result in results if isinstance(result, EdgeMean))


def _plan_shards(folds: list[list[PhotoFile]], settings: DatasetSettings) -> list[ShardPlan]:
    """Assigns photos to shards round-robin, so that each shard samples every class and source."""
    plans = []
    for fold, photos in enumerate(folds):
        tiles_per_photo = 2 * settings.tiles if photos[0].positive is None else 2
        count = min(math.ceil(len(photos) * tiles_per_photo / TILES_PER_SHARD), len(photos))
        plans += [
            ShardPlan(f"fold-{fold:02}-{index:05}.tfrecord", fold, photos[index::count]) for index in range(count)
        ]
    return plans

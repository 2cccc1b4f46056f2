"""Scans recorded video and photos into a mission."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..connectors.clip_planner import Plan, is_log_shared
from ..connectors.media.discovery import find_files, group_into_feeds
from ..connectors.media.lens_names import is_thermal_lens
from ..connectors.media.split_recordings import find_continuations
from ..connectors.storage.object_store import is_remote, open_file, read_ranges
from ..mission.accounting import Gap
from ..mission.contacts.lens_matching import create_deferred_contacts
from ..mission.exports.refresh import SUMMARY_FILE_NAME, StaleExportError, refresh_exports, write_summary
from ..mission.feeds import Registration, register_feeds
from ..mission.incident import describe_detector
from ..mission.ingest import apply_events
from ..mission.overwrite import acquire_with_backup
from ..mission.resume import start_feeds
from ..mission.store.connection import Store
from ..mission.store.feeds import mark_feeds_finished, save_continuations
from ..mission.store.gaps import replace_input_gaps
from ..mission.store.incident import save_detector
from ..mission.store.pod import save_pod_profile
from ..mission.store.positions import save_thresholds
from ..mission.store.source_files import InputFile, find_duplicates, inspect_files
from ..mission.store.window_keys import WindowKey, read_window_keys
from ..mission.summary import read_summary
from ..models.model import Model
from ..models.ops.import_lock import TRACKING_MODULES, import_in_background
from ..schemas.clip import Clip, VideoClip
from ..schemas.errors import ClusterError, InputError
from ..schemas.events import Event, InputSkipped, Notice
from ..schemas.feed import Feed
from ..schemas.frame_batch import FrameBatch
from ..schemas.pose import TelemetrySettings
from ..schemas.scan import ExistingMissionPolicy, ScanSettings
from ..schemas.settings.fields import encode_settings
from ..schemas.summary import Summary
from ..schemas.text import escape_surrogates
from ..transforms.distribute import DistributeItems
from ..transforms.mission_io import ReadStoredWindows, WriteEventFiles, WriteMission, read_events
from ..transforms.plan_clips import PlanFeeds, download_flight_log, find_remote_files, plan_feeds
from ..transforms.read_video import ReadVideo
from .graph import build_graph
from .runner import batch_pipeline, is_local, parse_options, require_shared
from .runners.bounded_runner import run_bounded_pipeline
from .runners.job import is_dry_run
from .runners.results import collect_results, run_with_result_files
from .runners.staging import create_temp_directory, load_model, reject_dry_run_overwrite, stage_files

MIN_WINDOWS_PER_JOB = 120  # enough work to pay for building a graph
Progress = Callable[[int], AbstractContextManager]  # entered while the graph runs, with the number of frames to read


def scan(
    inputs: Sequence[str],
    out: Path,
    settings: ScanSettings = ScanSettings(),
    telemetry: TelemetrySettings = TelemetrySettings(),
    reuse: ExistingMissionPolicy = ExistingMissionPolicy(),
    beam_args: Sequence[str] = (),
    progress: Progress = nullcontext,
) -> Summary:
    """Scans files, directories, globs and bucket URLs into the mission directory `out`. It resumes after interruption.

    Returns:
        The whole mission's counts, with the gaps and notes of `inputs` only. Unreadable input is in `skipped`.

    Raises:
        InputError: The model, a Beam option or the directory cannot be used.
    """
    started_at, options = time.time(), parse_options(beam_args)
    reject_dry_run_overwrite(reuse, options)
    model = load_model(settings, options)
    files, skipped = find_files([path for path in inputs if not is_remote(path)], out)
    listing, remote_gaps = find_remote_files(list(filter(is_remote, inputs)))
    sources, skipped = [*map(str, files), *listing], skipped + remote_gaps
    require_shared(options, sources)
    if reuse.overwrite and skipped and not sources:
        raise InputError(f"{skipped[0].source}: {skipped[0].reason}, so nothing was overwritten")
    min_score, pod_profile = settings.get_min_written_score(model.threshold), model.read_pod_profile()
    with acquire_with_backup(out, reuse) as store:
        input_feeds = group_into_feeds(files, listing)
        input_files = inspect_files(input_feeds, read_ranges)
        duplicates = find_duplicates(input_files, open_file)
        unique_files = [file for file in input_files if file.source not in duplicates]
        stored_settings = encode_settings(settings, telemetry)
        registration = register_feeds(store, input_feeds, unique_files, stored_settings, min_score, reuse)
        # The visible lenses are likelier to show a person, so their contacts come first.
        registration.feeds_to_scan.sort(key=lambda feed: not feed.is_photos and is_thermal_lens(feed.sources[0]))
        plans = _plan_clips(registration.feeds_to_scan, settings.fps, telemetry, options)
        input_events = [*skipped, *_describe_duplicates(duplicates)]
        feed_clips = _begin_scan(store, registration, plans, input_files, input_events)
        save_thresholds(store, feed_clips, model.threshold)
        save_pod_profile(store, feed_clips, pod_profile)
        save_detector(store, feed_clips, describe_detector(settings))
        if feed_clips:
            # If this run is interrupted, the previous run's summary must not remain as its result.
            if (out / SUMMARY_FILE_NAME).exists():
                write_summary(store, out)
            clips = list(itertools.chain(*feed_clips.values()))
            stored_keys = read_window_keys(store)
            with progress(sum(clip.frame_count for clip in clips if not _get_window_keys(clip) <= stored_keys)):
                if is_local(options):
                    for batch in _iter_clip_batches(list(feed_clips.values())):
                        _run_locally(batch, stored_keys, out, model, options)
                        create_deferred_contacts(store, dict.fromkeys(clip.feed for clip in batch))
                else:
                    _run_on_cluster(clips, store, model, options)
                    create_deferred_contacts(store, feed_clips)
        mark_feeds_finished(store, list(feed_clips), started_at)
        return _finalize_scan(store, out, registration, input_files, skipped)


def _plan_clips(feeds: list[Feed], fps: float, telemetry: TelemetrySettings, options: PipelineOptions) -> list[Plan]:
    """Splits each feed into clips. On a cluster this is a separate job, as it opens every file."""
    telemetry = download_flight_log(telemetry)
    is_shared, log = is_log_shared(feeds, telemetry), telemetry.telemetry
    if is_local(options) or is_dry_run(options) or not feeds:
        return plan_feeds(feeds, fps, telemetry, is_shared)
    plan_transform = PlanFeeds(fps, telemetry, stage_files([Path(log)], options) if log else None, is_shared)
    with create_temp_directory(options) as directory:
        pipeline = batch_pipeline(options)
        plans = dict(collect_results(pipeline, pipeline | DistributeItems(feeds) | plan_transform, directory))
    return [plans[feed.name] for feed in feeds]


def _describe_duplicates(duplicates: dict[str, str]) -> Iterator[Notice]:
    for duplicate, original in duplicates.items():
        yield Notice(escape_surrogates(duplicate), f"a copy of {escape_surrogates(original)}")


def _begin_scan(
    store: Store, registration: Registration, plans: list[Plan], files: list[InputFile], input_events: list[Event]
) -> dict[str, list[Clip]]:
    """Stores the gaps and notices that are known before any analysis. Returns the clips to scan, by feed name."""
    feeds = registration.feeds_to_scan
    planned_clips = {feed.name: clips for feed, (clips, _) in zip(feeds, plans, strict=True)}
    feed_clips, start_events = start_feeds(store, planned_clips, registration.absent_photos)
    events = [*input_events, *start_events, *(event for _, feed_events in plans for event in feed_events)]
    started_sources = {source for feed in feeds if feed.name in feed_clips for source in feed.sources}
    gaps = [event for event in events if isinstance(event, InputSkipped)]
    replace_input_gaps(store, gaps, files, started_sources, read_ranges)
    apply_events(store, [event for event in events if not isinstance(event, InputSkipped)])
    if feed_clips:
        save_continuations(store, list(find_continuations(feeds, open_file)))
    return feed_clips


def _finalize_scan(
    store: Store, out: Path, registration: Registration, files: list[InputFile], input_gaps: list[InputSkipped]
) -> Summary:
    """Writes the mission's files. Returns its summary, with only the gaps and notes of this run's inputs."""
    sources = {escape_surrogates(file.source) for file in files} | {gap.source for gap in input_gaps}
    file_keys = {file.key for file in files}

    def is_input_gap(gap: Gap) -> bool:
        if gap.feed:
            return gap.feed in registration.feed_names
        return gap.file_key in file_keys if gap.file_key else gap.skipped.source in sources

    summary = read_summary(store, is_input_gap)
    notes = [Notice(escape_surrogates(str(out)), note, is_urgent=True) for note in registration.notes]
    notes += [note for note in summary.notes if note.source in sources]
    try:
        refresh_exports(store, out)
    except StaleExportError as error:  # the scan's result is still valid
        notes.insert(0, Notice("an export is out of date", str(error), is_urgent=True))
    return replace(summary, notes=notes)


def _iter_clip_batches(feeds: Sequence[list[Clip]]) -> Iterator[list[Clip]]:
    """Groups whole feeds into jobs. A job keeps its feeds' tracks in memory, and open, until it ends."""
    batch: list[Clip] = []
    for clips in feeds:
        batch += clips
        if sum(clip.window_count for clip in batch) >= MIN_WINDOWS_PER_JOB:
            yield batch
            batch = []
    if batch:
        yield batch


def _run_locally(
    clips: list[Clip], stored_keys: set[WindowKey], output_directory: Path, model: Model, options: PipelineOptions
) -> None:
    """Analyzes the windows that are not in `stored_keys`, and tracks all of them."""
    stored_clips = [clip for clip in clips if _get_window_keys(clip) & stored_keys]
    pending_clips = [clip for clip in clips if _get_window_keys(clip) - stored_keys]
    pipeline = batch_pipeline(options)
    stored_windows: Any = None
    if stored_clips:  # first, as they precede the others in their feed
        stored_windows = pipeline | DistributeItems(stored_clips) | ReadStoredWindows(output_directory)
    frame_batches: Any = pipeline | ReadVideo(pending_clips)
    if repeated_keys := {key for clip in pending_clips for key in _get_window_keys(clip) & stored_keys}:
        frame_batches = frame_batches | beam.Filter(_is_new_window, repeated_keys)
    build_graph(frame_batches, model, WriteMission(output_directory), stored_windows)
    has_video = any(isinstance(clip, VideoClip) for clip in clips)
    with import_in_background(*TRACKING_MODULES if has_video else ()):  # while the networks compile
        run_bounded_pipeline(pipeline)


def _run_on_cluster(clips: list[Clip], store: Store, model: Model, options: PipelineOptions) -> None:
    """Runs one job. Workers cannot read the mission, so a partly scanned feed is scanned from its start."""
    with create_temp_directory(options) as directory:
        pipeline = batch_pipeline(options)
        frame_batches: Any = pipeline | ReadVideo(clips)
        build_graph(frame_batches, model, WriteEventFiles(directory))
        run_with_result_files(pipeline, directory, lambda payload: apply_events(store, read_events(payload)))
    stored_keys = read_window_keys(store)
    if not all(_get_window_keys(clip) <= stored_keys for clip in clips):
        raise ClusterError("some of the cluster's results did not arrive: run the same command again")


def _get_window_keys(clip: Clip) -> set[WindowKey]:
    return {(clip.feed, sequence) for sequence in range(clip.sequence, clip.sequence + clip.window_count)}


def _is_new_window(batch: FrameBatch, stored_keys: set[WindowKey]) -> bool:
    return (batch.window.feed, batch.window.sequence) not in stored_keys

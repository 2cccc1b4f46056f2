"""Matches a scan's input files with the feeds that a mission already holds, and registers the rest as new feeds."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..connectors.media.filenames import allocate_feed_name
from ..schemas.errors import InvalidSettingError, OutputExistsError
from ..schemas.feed import Feed
from ..schemas.scan import ExistingMissionPolicy
from ..schemas.settings.fields import describe_changed_flags, encode_canonical_json
from ..schemas.text import escape_surrogates
from .resume import read_retryable_windows
from .store.connection import Store
from .store.feeds import insert_feed, read_feeds, update_feed_settings
from .store.gaps import read_gaps
from .store.source_files import InputFile, read_file_rows, save_file, save_missing_digests
from .store.windows import count_windows, has_results


@dataclass
class Registration:
    feeds_to_scan: list[Feed] = field(default_factory=list)  # under their names in the mission
    feed_names: set[str] = field(default_factory=set)  # of every feed that holds an input file
    absent_photos: dict[str, dict[int, str]] = field(default_factory=dict)  # by feed and position: not among the inputs
    notes: list[str] = field(default_factory=list)  # for the user, about inputs that are not scanned


@dataclass
class _StoredFeed:
    name: str
    settings: str
    is_finished: bool
    sources: dict[int, str] = field(default_factory=dict)  # by position
    inputs: dict[int, InputFile] = field(default_factory=dict)  # by position: the input files with the same content


def register_feeds(
    store: Store,
    feeds: Sequence[Feed],
    files: Sequence[InputFile],
    settings: str,
    min_score: float,
    policy: ExistingMissionPolicy,
) -> Registration:
    """Decides what to scan: new files, unfinished feeds, and feeds with gaps that reading them again may close.

    `files` are those of `feeds`, less duplicates. `settings` is from `encode_settings`. Raises InputError, and changes
    nothing, if `policy` does not permit the scan or if `settings` conflict with the stored ones.
    """
    registration = Registration()
    feed_of_source = {source: feed for feed in feeds for source in feed.sources}
    with store:
        save_missing_digests(store, files)
        stored_feeds = _match_stored_feeds(store, files)
        known_keys = {file.key for stored in stored_feeds for file in stored.inputs.values()}
        new_files = {file.source: file for file in files if file.key not in known_keys}
        if has_results(store) and not (policy.add or (stored_feeds and _were_all_unreadable(store, new_files))):
            raise OutputExistsError(
                "this folder already holds a mission: use another --out, --add to it, or --overwrite it"
            )

        conflicts: dict[str, list[str]] = defaultdict(list)
        for stored in stored_feeds:
            for position, file in stored.inputs.items():
                save_file(store, stored.name, position, file)
            registration.feed_names.add(stored.name)
            if changed_flags := _apply_settings(store, stored, settings, min_score):
                conflicts[changed_flags].append(stored.name)
            elif _needs_scan(store, stored):
                _add_stored_feed(registration, stored, feed_of_source)
        taken_names = {name.casefold() for name in read_feeds(store)}
        for feed in feeds:
            if feed_files := [new_files[source] for source in feed.sources if source in new_files]:
                new_feed = replace(feed, sources=tuple(file.source for file in feed_files))
                new_feed = replace(new_feed, name=allocate_feed_name(new_feed, taken_names))
                _register_new_feed(store, new_feed.name, feed_files, settings, min_score)
                registration.feeds_to_scan.append(new_feed)
                registration.feed_names.add(new_feed.name)

        registration.notes = [_describe_conflict(flags, names) for flags, names in conflicts.items()]
        if conflicts and not registration.feeds_to_scan:
            raise InvalidSettingError(registration.notes[0])
    scanned_sources = {source for feed in registration.feeds_to_scan for source in feed.sources}
    if known_file_count := sum(file.source not in scanned_sources for file in files):
        note = (
            f"files that it already holds, which were not scanned again: {known_file_count} (--overwrite starts afresh)"
        )
        registration.notes.append(note)
    return registration


def _match_stored_feeds(store: Store, files: Sequence[InputFile]) -> list[_StoredFeed]:
    """Returns the recorded feeds that hold any of `files`."""
    files_by_digest = {file.digest: file for file in files if file.digest}
    files_by_source = {(escape_surrogates(file.source), file.digest): file for file in files if file.digest}
    files_by_metadata = {file.metadata_key: file for file in files}
    feeds: dict[str, _StoredFeed] = {}
    feed_rows = read_feeds(store)
    for name, position, source, digest, metadata_key in read_file_rows(store):
        feed = feeds.setdefault(name, _StoredFeed(name, feed_rows[name].settings, feed_rows[name].is_finished))
        feed.sources.setdefault(position, source)
        file = files_by_digest.get(digest) if digest else files_by_metadata.get(metadata_key)
        if file := files_by_source.get((source, digest or ""), file):
            feed.inputs[position] = file
    return [feed for feed in feeds.values() if feed.inputs]


def _were_all_unreadable(store: Store, files: dict[str, InputFile]) -> bool:
    """Whether an earlier run listed each file as a gap, so that this run repeats it and adds nothing."""
    gap_sources = {gap.source for gap, _ in read_gaps(store)}
    return all(escape_surrogates(source) in gap_sources for source in files)


def _apply_settings(store: Store, feed: _StoredFeed, settings: str, min_score: float) -> str:
    """Updates the feed's settings where possible. Otherwise returns the flags that its finished scan differs in."""
    changed_flags = describe_changed_flags(feed.settings, settings)
    if changed_flags and count_windows(store, feed.name):
        if feed.is_finished:
            return changed_flags
        raise InvalidSettingError(f"{feed.name} was partly scanned with {changed_flags}: use the same, or --overwrite")
    update_feed_settings(store, feed.name, settings, min_score)
    return ""


def _needs_scan(store: Store, feed: _StoredFeed) -> bool:
    if len(feed.sources) <= max(feed.sources):  # version 1 deleted the rows of photos that were disconnected
        return False
    windows = read_retryable_windows(store, feed.name)
    return not feed.is_finished or any(not is_photo or sequence in feed.inputs for sequence, is_photo in windows)


def _add_stored_feed(registration: Registration, stored: _StoredFeed, feed_of_source: dict[str, Feed]) -> None:
    """A photo's position is its window's sequence number, so the feed keeps all its files in their stored order."""
    input_feeds = {file.source: feed_of_source[file.source] for file in stored.inputs.values()}
    sources = stored.sources | {position: file.source for position, file in stored.inputs.items()}
    listing = {source: feed.listing[source] for source, feed in input_feeds.items() if source in feed.listing}
    template = next(iter(input_feeds.values()))
    registration.feeds_to_scan.append(
        replace(template, name=stored.name, sources=(*sources.values(),), listing=listing)
    )
    absent = {position: source for position, source in stored.sources.items() if position not in stored.inputs}
    registration.absent_photos[stored.name] = absent


def _register_new_feed(store: Store, name: str, files: list[InputFile], settings: str, min_score: float) -> None:
    identity = hashlib.sha256(encode_canonical_json([file.key for file in files]).encode()).hexdigest()
    insert_feed(store, name, identity, settings, min_score)
    for position, file in enumerate(files):
        save_file(store, name, position, file)


def _describe_conflict(changed_flags: str, feed_names: list[str]) -> str:
    others = f" and {len(feed_names) - 1} more" if len(feed_names) > 1 else ""
    return (
        f"the changed flags do not apply to {feed_names[0]}{others}, already scanned with {changed_flags}: "
        "`seaspot relocate` applies flags about positions; to scan again, use another --out or --overwrite"
    )

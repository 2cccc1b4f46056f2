"""The public interface to a mission directory."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..geo.drift_api import Schedule, parse_conditions
from ..schemas.contact import Contact, SilenceReason, Status, TrackSummary
from ..schemas.decision import PROGRAM_OPERATOR, Decision
from ..schemas.detection import Kind
from ..schemas.forecast import Conditions, Forecast, NoForecastReason
from ..schemas.relocation import Relocation
from ..schemas.settings.export import ExportSettings
from ..schemas.summary import Summary
from ..schemas.zone import IgnoreZone
from .contacts import review
from .contacts.aggregation import read_tentative_tracks
from .contacts.joining import join_contacts
from .contacts.repeats import find_likely_repeats
from .contacts.silencing import read_silent_tracks
from .contacts.undo import undo_decision
from .coverage import Coverage, read_coverage
from .exports.refresh import export_mission, refresh_contact_exports, refresh_exports, refresh_position_exports
from .forecast import ContactForecaster, validate_aware_time
from .store.conditions import add_conditions, read_conditions
from .store.connection import Store, connect_store, open_store
from .store.contacts import read_contacts
from .store.decisions import read_decisions
from .store.images import read_thumbnail
from .store.search_target import save_search_target
from .store.zones import read_ignore_zones
from .summary import read_summary

if TYPE_CHECKING:
    from .pod import PodMap


class Mission:
    """Reads, reviews and exports a mission. It is safe to use while a scan, a watch or the operator's page runs.

    Inside a `with` block the methods share one connection to the store. Outside one, each call opens its own, so
    there is nothing to close. Use an instance from one thread at a time.

    A method that changes a contact appends to the decision log and then rewrites the mission's files. If one of those
    cannot be replaced it raises `StaleExportError`, and the decision is still stored.

    Args:
        directory: The mission directory. A store from an earlier version is backed up and migrated.
        on_change: Called with `directory` after each decision or relocation, to rewrite files that a higher layer owns.

    Raises:
        NotAMissionError: `directory` holds no store.
        UnsupportedVersionError: A newer version wrote the store.
        StorageError: `directory` is read-only.
    """

    def __init__(self, directory: str | os.PathLike[str], on_change: Callable[[Path], object] | None = None) -> None:
        self.directory = Path(directory).absolute()
        self._on_change = on_change
        self._store: Store | None = None
        connect_store(Path(directory)).close()

    def __repr__(self) -> str:
        return f"Mission({str(self.directory)!r})"

    def __enter__(self) -> Self:
        self._store = self._store or connect_store(self.directory)
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def read_contacts(self, since: int = 0) -> list[Contact]:
        """Returns the contacts in order of id, including dismissed ones.

        Args:
            since: Returns only contacts with a higher `revision`. To follow a mission, pass the highest seen so far.
                The result then also holds contacts with `is_withdrawn`, which the caller should remove.
        """
        with self._open_store() as store:
            return read_contacts(store, since)

    def read_tentative_tracks(self, limit: int = 100) -> list[TrackSummary]:
        """Returns up to `limit` tracks that have a thumbnail but no contact, highest score first."""
        with self._open_store() as store:
            return read_tentative_tracks(store, limit)

    def read_silent_tracks(self) -> list[TrackSummary]:
        """Returns the tracks that raise no alarm, highest score first. `silence` says why: "ashore", "zone" or "fixed".

        They have no contact. `promote_track` gives one a contact.
        """
        with self._open_store() as store:
            return read_silent_tracks(store, *SilenceReason)

    def read_thumbnail(self, contact: Contact | TrackSummary) -> bytes | None:
        """Returns a JPEG of the best detection of a contact or a track, or None if none is stored."""
        with self._open_store() as store:
            return read_thumbnail(store, contact.evidence)

    def read_summary(self) -> Summary:
        """Returns the fields of summary.json. Check `skipped` before you trust an empty list of contacts."""
        with self._open_store() as store:
            return read_summary(store)

    def read_coverage(self) -> Coverage:
        """Returns the searched area and its gaps. It reads every window, so cache the result when polling."""
        with self._open_store() as store:
            return read_coverage(store)

    def read_pod_map(self, target: str | None = None, at: datetime | str | None = None) -> "PodMap":
        """Returns the probability of detection of `target`, with the searched water drifted to the time `at`.

        They default to the mission's target and to now. Raises InvalidSettingError if either is invalid.
        """
        from .pod import read_pod_map

        with self._open_store() as store:
            return read_pod_map(store, target, at)

    def set_search_target(self, target: str) -> None:
        """Sets what the search is for, which the POD map follows. Raises InvalidSettingError if it is unknown."""
        with self._open_store() as store:
            save_search_target(store, target)
            self._refresh_files(store, refresh_contact_exports)

    def set_search_area(self, area: str | os.PathLike[str] | Mapping[str, Any] | None, name: str | None = None) -> None:
        """Assigns an area to the mission: the path of a GeoJSON, KML, KMZ or GPX file, or GeoJSON. None removes it.

        `name` selects one of several areas. Raises NotFoundError or AreaError, and then keeps the earlier area.
        """
        from ..connectors.area_file import load_area
        from .store.search_area import save_search_area

        search_area = None if area is None else load_area(area, name)
        with self._open_store() as store:
            save_search_area(store, search_area)
            self._refresh_files(store, refresh_contact_exports)

    def read_decisions(self) -> list[Decision]:
        """Returns the decision log, oldest first."""
        with self._open_store() as store:
            return read_decisions(store)

    def review_contact(
        self, contact_id: int, status: Status | None = None, note: str | None = None, kind: Kind | None = None
    ) -> Contact:
        """Sets any of a contact's status, note and kind, and returns the updated contact.

        Args:
            contact_id: The contact's `id`.
            status: "confirmed", "tasked" (a boat is on its way), "recovered", "dismissed" or "unreviewed". It
                overrules an operator's, whose page reports that.
            note: Replaces the note. At most 2000 characters.
            kind: "person", "boat" or "object". It replaces the detector's.

        Raises:
            UnknownContactError: There is no such contact.
            InvalidDecisionError: `status`, `note` or `kind` is invalid.
        """
        return self._apply_decision(
            lambda store: review.review_contact(store, contact_id, status, note, kind), refresh_contact_exports
        )

    def mark_fixed_object(self, contact_id: int) -> Contact:
        """Dismisses a contact as a fixed object, such as a buoy. While it looks the same, later passes raise no alarm.

        Raises:
            UnknownContactError: There is no such contact.
            InvalidDecisionError: It was added manually, or it has no sea position and the camera moves.
        """
        return self._apply_decision(
            lambda store: review.review_contact(store, contact_id, "dismissed", is_fixed=True), refresh_exports
        )

    def find_likely_repeats(self, contact_id: int) -> list[Contact]:
        """Returns up to three contacts that may be the same object, likeliest first."""
        with self._open_store() as store:
            return [repeat.contact for repeat in find_likely_repeats(store, review.require_contact(store, contact_id))]

    def join_contacts(self, first_id: int, second_id: int) -> Contact:
        """Joins two contacts that are one object, and returns the result, which has the lower id.

        Raises:
            UnknownContactError: There is no such contact.
            InvalidDecisionError: One camera saw both at once.
        """

        def join(store: Store) -> Contact:
            first, second = (review.require_contact(store, id_).best_track.key for id_ in (first_id, second_id))
            return review.require_contact(store, join_contacts(store, PROGRAM_OPERATOR, first, second).contact_id)

        return self._apply_decision(join, refresh_exports)

    def undo_decision(self) -> Decision:
        """Reverses the newest status, kind, mark or join that a program made, and returns the log's new entry.

        Raises:
            InvalidDecisionError: There is none.
        """
        return self._apply_decision(lambda store: undo_decision(store, PROGRAM_OPERATOR), refresh_exports)

    def read_ignore_zones(self) -> list[IgnoreZone]:
        """Returns the zones that are in force, oldest first."""
        with self._open_store() as store:
            return read_ignore_zones(store)

    def add_ignore_zone(self, ring: Sequence[tuple[float, float]]) -> IgnoreZone:
        """Silences every track that stays inside `ring`, a list of (latitude, longitude). Its water is not searched.

        Contacts in it that nobody has decided on are withdrawn, until the zone is removed.

        Raises:
            InvalidZoneError: `ring` is not a simple polygon of 3 to 500 vertices and at most 50 km across.
        """
        from .contacts.zones import add_chart_zone  # imports shapely

        return self._apply_decision(lambda store: add_chart_zone(store, PROGRAM_OPERATOR, ring), refresh_exports)

    def remove_ignore_zone(self, zone_id: int) -> IgnoreZone:
        """Ends a zone, so that its tracks become contacts. Raises NotFoundError if there is no such zone."""
        from .contacts.zones import remove_zone

        return self._apply_decision(lambda store: remove_zone(store, zone_id), refresh_exports)

    def promote_track(self, feed: str, track_id: int, status: Status = "confirmed") -> Contact:
        """Creates a contact with `status` from a tentative or silent track. If it has a contact, that takes the status.

        Raises:
            UnknownTrackError: `feed` has no such track.
            InvalidDecisionError: `status` is invalid.
        """
        return self._apply_decision(lambda store: review.promote_track(store, feed, track_id, status), refresh_exports)

    def split_contact(self, contact_id: int, feed: str, track_id: int) -> Contact:
        """Separates one of a contact's `tracks` from the others, and returns the new contact.

        The part that was reviewed keeps `contact_id` and its status.

        Raises:
            UnknownContactError: There is no such contact.
            UnknownTrackError: The contact does not hold that track.
            InvalidDecisionError: It is the contact's only track.
        """
        return self._apply_decision(
            lambda store: review.split_contact(store, contact_id, feed, track_id), refresh_exports
        )

    def relocate(self, feed: str | None = None, **settings: Any) -> Relocation:
        """Applies other telemetry settings to footage that is already scanned, as `seaspot relocate` does.

        Contact ids and decisions are kept. A feed that cannot take the settings stays unchanged, and is in `skipped`.

        Args:
            feed: The one feed to relocate. The default is every feed.
            **settings: Fields of `TelemetrySettings`. One that is absent keeps its stored value, and None clears it.

        Raises:
            InvalidSettingError, TypeError: A value is invalid, or a keyword is not a setting.
            NotFoundError: The mission has no such feed.
            MissionLockedError: A scan or watch is writing to the mission.
            TelemetryError: No feed can take the settings.
        """
        from .relocation.relocate import relocate_feeds  # imports the telemetry parsers and the decoder

        with self._open_store() as store:
            result = relocate_feeds(store, self.directory, feed, settings)
            self._refresh_files(store, refresh_exports if result.split_contacts else refresh_position_exports)
        return result

    def set_conditions(
        self, wind: Schedule = None, current: Schedule = None, since: datetime | str | None = None, clear: bool = False
    ) -> None:
        """Stores the wind and the current from `since` on, which defaults to now.

        Args:
            wind, current: As for `seaspot.forecast_drift`, with minutes counted from `since`. None changes nothing.
            since: A time with a zone.
            clear: Deletes the earlier entries.

        Raises:
            InvalidSettingError: A value cannot be parsed, is out of range, or has no time zone.
        """
        entries = parse_conditions(wind, current, validate_aware_time(since or datetime.now(UTC)).timestamp())
        with self._open_store() as store:
            add_conditions(store, entries, clear)
            self._refresh_files(store, refresh_contact_exports)

    def read_conditions(self) -> list[Conditions]:
        """Returns the entries of wind and current, earliest first."""
        with self._open_store() as store:
            return list(read_conditions(store).values())

    def forecast_contacts(
        self, contacts: Iterable[Contact], minutes: float = 0, target: str | None = None, now: datetime | None = None
    ) -> dict[int, Forecast | NoForecastReason]:
        """Returns by contact id the position predicted for `minutes` after `now`, or why there is none.

        `target` defaults to one for each contact's kind. Raises InvalidSettingError for an invalid argument.
        """
        with self._open_store() as store:
            forecaster = ContactForecaster(store, minutes, target, now)
        return {contact.id: forecaster.forecast_contact(contact) for contact in contacts}

    def export(self, format: str, path: str | os.PathLike[str] | None = None, **settings: Any) -> Path:
        """Writes an export atomically and returns its path. What the format omits is logged as a warning.

        Args:
            format: "geojson", "coverage", "pod", "kmz", "gpx", "csv", "coco", "training" or "video".
            path: A path that does not exist yet. The default is the format's file in the mission directory, which
                "training" and "video" do not have.
            **settings: Fields of `ExportSettings`: `notation`, `dismissed`, `feed`, `labels` and `target`.

        Raises:
            OutputExistsError: `path` exists.
            ExportError: `format` is unknown or needs a `path`, or the file cannot be written.
        """
        destination = None if path is None else Path(path)
        with self._open_store() as store:
            return export_mission(store, self.directory, format, destination, ExportSettings(**settings))

    @contextlib.contextmanager
    def _open_store(self) -> Iterator[Store]:
        with contextlib.nullcontext(self._store) if self._store else open_store(self.directory) as store:
            yield store

    def _apply_decision[Result](
        self, decide: Callable[[Store], Result], refresh: Callable[[Store, Path], None]
    ) -> Result:
        with self._open_store() as store:
            result = decide(store)
            self._refresh_files(store, refresh)
        return result

    def _refresh_files(self, store: Store, refresh: Callable[[Store, Path], None]) -> None:
        try:
            refresh(store, self.directory)
        finally:
            if self._on_change:
                self._on_change(self.directory)


def open_mission(directory: str | os.PathLike[str], on_change: Callable[[Path], object] | None = None) -> Mission:
    """Opens an existing mission. `Mission` describes the arguments and errors."""
    return Mission(directory, on_change)

"""report.html, the hand-over document: one file that opens offline and prints."""

import base64
import functools
from collections.abc import Iterator
from pathlib import Path

from ..mission.contacts.aggregation import summarize_track
from ..mission.coverage import read_coverage
from ..mission.exports.forecast_fields import format_conditions
from ..mission.exports.refresh import lock_exports, write_generated_file
from ..mission.forecast import ContactForecaster
from ..mission.incident import read_feed_time_span
from ..mission.pod import read_pod_map
from ..mission.store.connection import Store, begin_read_transaction, open_store
from ..mission.store.contacts import read_contacts
from ..mission.store.incident import count_tentative_tracks, read_incident
from ..mission.store.silence import read_silent_track_keys
from ..mission.store.view_queries import count_searched_frames, read_feed_totals
from ..mission.summary import read_summary
from ..schemas.contact import SilenceReason, TrackSummary
from ..schemas.position import Notation
from .views import incident_header
from .views.contact_card import ImageKey, build_chart_marker, get_priority_key, read_contact_card
from .views.decision_log import read_decision_log
from .views.forecast import build_forecast_view
from .views.gaps import describe_gaps
from .views.map_layers import build_map_layers
from .views.pod import build_pod_view
from .views.report_chart import build_report_chart
from .views.templating import TEMPLATES

REPORT_FILE_NAME = "report.html"

# Further contacts get one line and a thumbnail each, which keeps the file small enough to send.
MAX_CARDS = {"confirmed": 200, "unreviewed": 50, "dismissed": 0}
MAX_SILENT_TRACKS = 50  # in each list; the rest are only counted


def write_report(mission: Path) -> Path:
    """Writes report.html in the directory `mission`, and returns its path.

    Raises InputError if `mission` is not a mission directory, or if the file cannot be written.
    """
    with open_store(mission) as store, lock_exports(mission), write_generated_file(mission / REPORT_FILE_NAME) as file:
        file.writelines(render_report(store, mission.resolve().name))
    return mission / REPORT_FILE_NAME


def render_report(store: Store, name: str, notation: Notation | None = None) -> Iterator[str]:
    """Yields the report's HTML in chunks, with `name` as its title. `notation` defaults to the mission's."""
    with begin_read_transaction(store):
        contacts, coverage = sorted(read_contacts(store), key=get_priority_key), read_coverage(store)
        groups = {status: [contact for contact in contacts if contact.verdict == status] for status in MAX_CARDS}
        markers = [build_chart_marker(contact) for contact in (*groups["confirmed"], *groups["unreviewed"])]
        pod = build_pod_view(read_pod_map(store))
        forecaster, incident, feeds = ContactForecaster(store), read_incident(store), read_feed_totals(store)
        time_spans = {feed.feed: read_feed_time_span(store, feed.feed, bool(feed.photo_count)) for feed in feeds}
        possible_count, unviewed_count = count_tentative_tracks(store)
        notation = notation or incident.notation
        yield from TEMPLATES.get_template("report.html").generate(
            name=name,
            now=forecaster.now,
            notation=notation,
            incident=incident,
            flight_times=incident_header.describe_flight_times(time_spans.values()),
            detectors=incident_header.describe_detectors(store),
            summary=read_summary(store),
            possible_count=possible_count,
            unviewed_count=unviewed_count,
            gap_lines=describe_gaps(store),
            frames_searched=count_searched_frames(store),
            coverage=coverage,
            pod=pod,
            feeds=feeds,
            feed_times={feed: incident_header.format_time_span(span) for feed, span in time_spans.items() if span},
            conditions=list(map(format_conditions, forecaster.conditions)),
            groups=groups,
            max_cards=MAX_CARDS,
            read_card=functools.partial(read_contact_card, store),
            build_forecast=functools.partial(build_forecast_view, forecaster, notation=notation),
            get_image_url=functools.partial(_read_data_url, store),
            chart=build_report_chart(pod.layers + build_map_layers(store, coverage), markers, incident.base_map_path),
            ashore_tracks=_read_silent_tracks(store, SilenceReason.ASHORE),
            ignored_tracks=_read_silent_tracks(store, SilenceReason.ZONE, SilenceReason.FIXED_OBJECT),
            decision_log=read_decision_log(store, notation),
        )


def _read_silent_tracks(store: Store, *reasons: SilenceReason) -> list[TrackSummary]:
    keys = read_silent_track_keys(store, *reasons)[:MAX_SILENT_TRACKS]
    return [track for key in keys if (track := summarize_track(store, *key))]


def _read_data_url(store: Store, image_key: ImageKey) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(image_key.read_jpeg(store) or b"").decode()

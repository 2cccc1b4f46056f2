"""The page's list of what was not searched, and its tiles for live feeds."""

import re
from datetime import UTC, datetime

from seaspot.app.views.gaps import describe_gaps, describe_notes
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.feed_origins import FeedOrigin, save_feed_origin
from seaspot.mission.store.live_feeds import register_live_feed
from seaspot.schemas.events import InputSkipped, Notice
from seaspot.schemas.unsearched import UnsearchedReason

from .page_actions import expect

DARK, BLURRED = UnsearchedReason.TOO_DARK, UnsearchedReason.BLURRED


def test_describe_gaps_folds_short_gaps_and_keeps_a_long_one_apart(mission_builder):
    for reason in [None, DARK, None, BLURRED, None, DARK, None, *[DARK] * 12, None, DARK, UnsearchedReason.LAND]:
        mission_builder.add_window(feed="bow", unsearched_reason=reason)
    assert describe_gaps(mission_builder.store) == [
        "bow, 10:00:00 to 10:00:03 UTC (0:00 to 0:03 into the video): "
        "3 short breaks, 2 s in all: too dark; too blurred",
        "bow, 10:00:03 to 10:00:10 UTC (0:03 to 0:10 into the video): too dark",
        "bow, 10:00:10 to 10:00:11 UTC (0:10 to 0:11 into the video): too dark",
    ]


def test_describe_gaps_uses_the_name_and_start_time_of_a_live_feed_without_poses(mission_builder):
    store, started_at = mission_builder.store, datetime(2026, 6, 14, 23, 59, 59, tzinfo=UTC).timestamp()
    for name, origin in {
        "bow": FeedOrigin("rtsp://a/main", started_at),
        "stern": FeedOrigin("rtsp://b/main", None),
    }.items():
        save_feed_origin(store, register_live_feed(store, name, "key/id", 0.5), origin)
    for reason in (None, None, DARK):
        mission_builder.add_window(feed="bow", north_m=False, unsearched_reason=reason)
    apply_events(store, [InputSkipped("rtsp://b/main", "no picture ever arrived", UnsearchedReason.NO_FRAMES)])
    assert describe_gaps(store, running_feeds={"bow", "stern"}) == [
        "stern: no picture ever arrived",
        "bow, 00:00:00 to 00:00:01 UTC (0:01 to 0:02 into the video): too dark",
    ]
    assert describe_gaps(store)[1].startswith("bow, stern: ")  # neither has finished


def test_describe_notes_folds_files_with_the_same_note(mission_builder):
    notices = [Notice(f"/card/{name}", "give --fov, or --telemetry", is_urgent=True) for name in ("a.mp4", "b.mp4")]
    assert describe_notes(mission_builder.store, [*notices, Notice("c.mp4", "not urgent")]) == [
        "a.mp4, b.mp4: give the field of view (--fov), or --telemetry"
    ]


def test_gaps_and_ended_feeds_leave_the_live_picture_in_view_on_a_tablet(mission_builder, start_server, open_page):
    mission_builder.add_window("person")
    for reason in [DARK, None] * 4:
        mission_builder.add_window(unsearched_reason=reason)
    for index in range(8):
        mission_builder.write_heartbeat(f"drone-{index}", "ended")
    mission_builder.write_heartbeat("current")
    page = open_page(start_server(mission_builder.directory), viewport={"width": 768, "height": 1024})
    expect(page.locator("#gaps li")).to_have_text([re.compile(r"^drone, 10:00:00 to 10:00:04 UTC .* 4 short breaks")])
    expect(page.locator(".feed")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#ended-feeds summary")).to_contain_text("drone-0, drone-1")
    mission_builder.write_heartbeat("current", "ended")
    expect(page.locator(".feed")).to_have_count(0)
    expect(page.locator("#ended-feeds summary")).to_contain_text("current")

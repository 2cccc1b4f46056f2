import re
import subprocess
import sys
from copy import replace

import pytest

from seaspot.app import report
from seaspot.app.views import formatting
from seaspot.app.views.contact_card import read_contact_card
from seaspot.mission.exports.contact_fields import format_drift
from seaspot.mission.exports.refresh import refresh_exports
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.windows import read_windows
from seaspot.schemas import serialization
from seaspot.schemas.events import InputSkipped
from seaspot.schemas.position import Drift
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Motion


def render_report_text(mission_builder):
    html = report.write_report(mission_builder.directory).read_text(encoding="utf-8")
    return " ".join(re.sub(r"<(style|script).*?</\1>|<[^>]+>", "", html, flags=re.DOTALL).split())


@pytest.mark.parametrize("is_dark", [False, True])
def test_report_distinguishes_nothing_searched_from_no_contacts(mission_builder, is_dark):
    apply_events(mission_builder.store, [InputSkipped("card/b.mp4", "the file is empty")])
    if is_dark:
        mission_builder.add_window(unsearched_reason=UnsearchedReason.TOO_DARK)
    text = render_report_text(mission_builder)
    assert "Nothing was searched" in text and "Not searched b.mp4: the file is empty" in text and "card/b.mp4" in text
    assert not re.search(r"\b(no|0) contacts", text, re.IGNORECASE)


def test_report_lists_gaps_before_contacts(mission_builder):
    mission_builder.add_window("person")
    mission_builder.add_window(unsearched_reason=UnsearchedReason.TOO_DARK)
    assert re.search(
        "Not searched drone, 10:00:00 to 10:00:01 UTC.*too dark.* m² of water.* 1 Person",
        render_report_text(mission_builder),
    )


def test_report_labels_aircraft_and_missing_positions(mission_builder):
    mission_builder.add_window("person", pitch=None)
    mission_builder.add_window("person", north_m=False)
    text = render_report_text(mission_builder)
    assert "where the AIRCRAFT was, not the contact: no gimbal angle" in text and "No position" in text
    assert "of the aircraft at 54°00.000'N" in formatting.format_fix(mission_builder.contacts[0].fix)


def test_report_gives_compact_rows_beyond_max_cards(mission_with_three_contacts, monkeypatch):
    monkeypatch.setitem(report.MAX_CARDS, "unreviewed", 1)
    text = render_report_text(mission_with_three_contacts)
    assert re.findall(r"(\d) (?:Person|Boat)", text) == ["3", "2", "1"]
    assert (text.count("Close-up"), text.count("004°30.000")) == (1, 3)


def test_read_contact_card_compensates_camera_motion(mission_builder):
    mission_builder.add_window("person")  # its best detection is in the first frame, and the preview shows the second
    window = next(read_windows(mission_builder.store, "drone"))
    frames = tuple(replace(frame, motion=Motion((1, 0, 30, 0, 1, -10), True)) for frame in window.frames)
    mission_builder.store.execute(
        "UPDATE windows SET record = ?", (serialization.encode(replace(window, frames=frames)),)
    )
    assert read_contact_card(mission_builder.store, mission_builder.contacts[0]).box.center == (670, 350)


def test_format_drift_uses_knots_and_omits_unknown_direction():
    assert format_drift(Drift(1.0, 359.7, 0.2)) == "1.9 ±0.4 kn towards 000°T"
    assert format_drift(Drift(0.1, 90, 0.4)) == "not measured (up to 1.0 kn)"


def test_write_report_imports_no_heavy_library(mission_with_three_contacts):
    program = (
        "import sys, pathlib, seaspot.app.report as r; r.write_report(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", program, mission_with_three_contacts.directory], text=True
    ).split()
    assert "jinja2" in modules
    assert not {"flask", "cheroot", "apache_beam", "av"} & set(modules)


def test_write_report_accepts_feed_name_too_long_for_file(mission_builder):
    feed_name = f"{'海' * 60}-{'空' * 60}"  # 361 bytes, as version 1 named the second of two such files
    with mission_builder.store:
        mission_builder.store.execute(
            "INSERT INTO feeds (name, identity, settings, min_score) VALUES (?, '', '', 0)", (feed_name,)
        )
    mission_builder.add_window("person", feed=feed_name)
    refresh_exports(mission_builder.store, mission_builder.directory)
    assert [path.read_text().count("\n") > 0 for path in (mission_builder.directory / "tracks").iterdir()] == [True]
    assert feed_name in render_report_text(mission_builder)

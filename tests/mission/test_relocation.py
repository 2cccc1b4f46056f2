import pytest

from seaspot.mission.facade import Mission
from seaspot.schemas.errors import TelemetryError
from seaspot.schemas.pose import Ambiguity

ASSUMED_HEIGHT = {"ambiguity": Ambiguity(is_water_level_assumed=True)}


@pytest.mark.parametrize(("launch_height", "expected_tracks"), [(0.5, [[1, 2]]), (40, [[2], [1]])])
def test_relocate_splits_a_contact_only_if_its_tracks_move_apart(builder, launch_height, expected_tracks):
    builder.observe(builder.Target(), aircraft_offset_m=(-30, 0), **ASSUMED_HEIGHT)
    builder.observe(builder.Target(score=0.95), start_s=3, aircraft_offset_m=(30, 0), **ASSUMED_HEIGHT)
    assert builder.track_ids_by_contact == [[1, 2]]
    mission = Mission(builder.directory)
    mission.review_contact(1, "dismissed")

    result = mission.relocate(launch_height=launch_height)

    assert builder.track_ids_by_contact == expected_tracks
    assert [contact.status for contact in builder.contacts] == ["dismissed", "unreviewed"][: len(expected_tracks)]
    assert result.split_contacts == ({1: [2]} if len(expected_tracks) > 1 else {})
    mission.relocate(launch_height=0)
    assert builder.track_ids_by_contact == expected_tracks


def test_relocate_skips_a_live_feed_whose_launch_height_is_unknown(builder):
    builder.observe(builder.Target(20), feed="assumed", seconds=1, **ASSUMED_HEIGHT)
    builder.observe(builder.Target(-20), feed="stated", seconds=1)
    with builder.store:
        builder.store.execute("UPDATE feeds SET identity = 'link/' || name, settings = 'live'")
    mission = Mission(builder.directory)

    for launch_height in (30, 15):
        result = mission.relocate(launch_height=launch_height)
        assert (result.feeds, list(result.skipped)) == (["assumed"], ["stated"])
        assert [contact.size_m for contact in builder.contacts] == pytest.approx(
            [1.5 * (1 + launch_height / 60), 1.5], 0.01
        )
    with pytest.raises(TelemetryError):
        mission.relocate("assumed", clock_offset=2)


def test_relocate_gives_the_same_result_in_worker_processes(create_builder, monkeypatch):
    contacts = []
    for windows_per_process in (1000, 1):
        monkeypatch.setattr("seaspot.mission.relocation.relocate.MIN_WINDOWS_PER_PROCESS", windows_per_process)
        builder = create_builder()
        for feed, east_m in (("a", -30), ("b", 30)):
            builder.observe(builder.Target(east_m), feed=feed, seconds=1, **ASSUMED_HEIGHT)
        assert Mission(builder.directory).relocate(launch_height=20).changed_contacts == [1, 2]
        contacts.append(builder.contacts)
    assert contacts[0] == contacts[1]

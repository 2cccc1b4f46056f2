import logging

import pytest
from live_parts import find_free_port

from seaspot.pipelines.watch import monitor
from seaspot.pipelines.watch.session import watch
from seaspot.schemas.errors import InputError, OutputExistsError


def test_watch_yields_contacts_until_the_file_ends_and_prints_nothing(boat, tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO, "seaspot")
    with watch(boat, tmp_path / "live", fps=2, max_lag=600) as session:
        contacts = list(session.iter_contacts())
        assert not session.is_running
    assert [contact.id for contact in contacts] == [1]
    assert (session.wait().contacts, session.wait().exit_status, list(session.iter_contacts())) == (1, 0, [])
    assert any(record.name == watch.__module__ for record in caplog.records)
    assert not capsys.readouterr().out
    with pytest.raises(OutputExistsError):
        watch(boat, tmp_path / "live")


def test_watch_session_stops_on_exit(tmp_path):
    with watch([f"rtmp+listen://127.0.0.1:{find_free_port()}/live"], tmp_path / "live") as session:
        assert [health.state for health in session.feed_health] == ["connecting"]
    assert (session.is_running, session.wait().exit_status) == (False, 2)


def test_watch_session_raises_a_background_failure(boat, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "read_contact", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), watch(boat, tmp_path / "live", fps=2, max_lag=600) as session:
        list(session.iter_contacts())


def test_watch_rejects_invalid_arguments_before_writing(boat, tmp_path):
    with pytest.raises(TypeError, match="frames_per_second"):
        watch(boat, tmp_path / "live", frames_per_second=2)
    with pytest.raises(InputError):
        watch([], tmp_path / "live")
    assert not (tmp_path / "live").exists()

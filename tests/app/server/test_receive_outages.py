"""The page's alarm for the broker of `serve --receive`."""

import contextlib

from seaspot.app.commands.serve import _receive_alerts
from seaspot.streaming.alerts import receiver
from seaspot.streaming.retry import OutageReporter, TransientConnectionError


def test_alarm_lasts_through_a_second_cause_and_ends_on_recovery(tmp_path, monkeypatch):
    reporters = []

    def run_receiver(directory, url, notify):
        reporters.append(OutageReporter(url, "no alerts are arriving", notify))
        return contextlib.nullcontext()

    monkeypatch.setattr(receiver, "run_alert_receiver", run_receiver)
    with _receive_alerts(tmp_path / "mission", "kafka://127.0.0.1:1/outages") as outages:
        for cause in ("first", "second"):
            reporters[0].report_failure(TransientConnectionError(cause))
            assert len(outages) == 1
        reporters[0].report_success()
        assert not outages

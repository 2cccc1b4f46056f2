import itertools
import threading

import pytest
import tenacity

from seaspot.streaming.retry import OutageReporter, Retrier, TransientConnectionError, iter_connection_attempts


class RecordingEvent(threading.Event):
    """Records each delay in place of waiting."""

    def __init__(self):
        super().__init__()
        self.delays_s = []

    def wait(self, timeout=None):
        self.delays_s.append(timeout)
        return self.is_set()


def test_retrier_backs_off_resets_after_success_and_reports_each_outage_once():
    stop, notices, outcomes = RecordingEvent(), [], [*[False] * 6, True, False, True]

    def connect():
        if not outcomes.pop(0):
            raise TransientConnectionError("down")
        if not outcomes:
            stop.set()

    Retrier(OutageReporter("broker", "clips wait", notices.append), stop).repeat_until_stopped(connect)
    assert stop.delays_s == [0.5, 1, 2, 4, 5, 5, 0.5]
    assert len(notices) == 4  # two outages and two recoveries


def test_retrier_raises_when_stopped_and_does_not_retry_other_errors():
    stop = RecordingEvent()
    retrier = Retrier(OutageReporter("broker", "clips wait", lambda _: None), stop)
    with pytest.raises(ZeroDivisionError):
        retrier.repeat_until_stopped(lambda: 1 / 0)

    def connect():
        stop.set()
        raise TransientConnectionError("down")

    with pytest.raises(TransientConnectionError):
        retrier.call_until_success(connect)
    assert stop.delays_s == [0.5]


def test_iter_connection_attempts_waits_between_attempts_until_stopped():
    stop = RecordingEvent()
    attempts = iter_connection_attempts(tenacity.wait_exponential(0.25, 1), stop)
    assert len(list(itertools.islice(attempts, 5))) == 5
    assert stop.delays_s == [0.25, 0.5, 1, 1]
    stop.set()
    assert not list(attempts)

import pytest

from seaspot.connectors.telemetry import load_flight_log
from seaspot.schemas.pose import TelemetrySettings


@pytest.fixture
def write_file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def load_log(write_file):
    return lambda name, content, **flags: load_flight_log(write_file(name, content), TelemetrySettings(**flags))

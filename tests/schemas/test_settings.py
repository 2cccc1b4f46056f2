import math
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st

from seaspot.schemas.errors import InputError, InvalidSettingError
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.scan import ExistingMissionPolicy, ScanSettings
from seaspot.schemas.settings.classifier import Architecture, SearchSpace
from seaspot.schemas.settings.dataset import DatasetSettings
from seaspot.schemas.settings.export import ExportSettings
from seaspot.schemas.settings.fields import encode_settings
from seaspot.schemas.settings.serve import ServeSettings
from seaspot.schemas.settings.streaming import WatchSettings


@pytest.mark.parametrize(
    ("settings_type", "name", "value"),
    [
        *((ScanSettings, "fps", value) for value in (-1, 0, math.nan, None, True, "fast")),
        (ScanSettings, "sensitivity", "extreme"),
        (ScanSettings, "min_score", 1.5),
        (TelemetrySettings, "camera_pitch", 90),
        (TelemetrySettings, "mavlink_system", 1.5),
        (TelemetrySettings, "time_zone", "Atlantis"),
        (ExistingMissionPolicy, "overwrite", "false"),
        (WatchSettings, "max_lag", 0),
        (ServeSettings, "tiles", "example"),
        (ExportSettings, "notation", "utm"),
        (DatasetSettings, "group", "("),
        (Architecture, "network", "unknown"),
        (SearchSpace, "factors", (1, 9)),
    ],
)
def test_settings_reject_invalid_value(settings_type, name, value):
    with pytest.raises(InvalidSettingError, match=f"^{name}=") as raised:
        settings_type(**{name: value})
    assert isinstance(raised.value, ValueError) and isinstance(raised.value, InputError)
    with pytest.raises(InvalidSettingError):
        replace(settings_type(), **{name: value})


def test_settings_normalize_values_as_flags_do():
    assert encode_settings(ScanSettings(fps=4)) == encode_settings(ScanSettings(fps=np.float32(4))) == '{"fps":4.0}'
    assert ScanSettings(fps="all") == ScanSettings(fps=math.inf)
    assert ScanSettings(model="trained").model == Path("trained")
    assert ScanSettings(model="s3://bucket/trained").model == "s3://bucket/trained"
    assert TelemetrySettings(telemetry=Path("log.csv")).telemetry == "log.csv"
    assert TelemetrySettings(time_zone="Europe/Athens").time_zone == ZoneInfo("Europe/Athens")
    assert TelemetrySettings(time_zone=(zone := tz.tzoffset(None, 7200))).time_zone is zone


@given(st.floats(0.01, 1000))
def test_settings_preserve_valid_float_exactly(fps):
    assert ScanSettings(fps=fps).fps == fps

"""Selects the stated field of view for each file of a recording with several lenses."""

from dataclasses import replace

from ...geo.flight_log import FlightLog
from ...schemas.pose import TelemetrySettings
from ..media.lens_names import Lens, parse_lens_name
from .validation import FOV_REMEDY

# The setting that replaces `fov` for a lens. The screen has none, as it may show any lens or two.
_FOV_SETTINGS = {Lens.THERMAL: "thermal_fov", Lens.ZOOM: "zoom_fov", Lens.SCREEN: None}


def select_lens_settings(source: str, settings: TelemetrySettings) -> TelemetrySettings:
    """Returns `settings` with `fov` set to the value that was given for the lens that `source` is named after."""
    name = _get_fov_setting(source)
    return settings if name == "fov" else replace(settings, fov=getattr(settings, name) if name else None)


def name_lens_remedy(source: str, log: FlightLog) -> FlightLog:
    """Returns `log` with the remedy for a missing field of view that applies to the lens of `source`."""
    if (name := _get_fov_setting(source)) == "fov":
        return log
    remedy = f"give --{name.replace('_', '-')}" if name else "use the recording's other files, as this is the screen's"
    return replace(log, problems=tuple(problem.replace(FOV_REMEDY, remedy) for problem in log.problems))


def _get_fov_setting(source: str) -> str | None:
    name = parse_lens_name(source)
    return _FOV_SETTINGS.get(name.lens, "fov") if name else "fov"

"""The composite transform of the tracking stage."""

import logging
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Literal

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.model import Model
from ..models.tracking import TrackerConfig
from ..schemas.events import Event, Notice, TrackUpdated, WindowGeolocated
from ..schemas.scan import ModelSource, ScanSettings
from ..schemas.track_update import TrackUpdate
from .detect_objects import resolve_model
from .track import TrackTargets

_EVENT_FIELDS = [field.name for field in fields(TrackUpdate) if field.name != "fix"]

_logger = logging.getLogger(__name__)


class TrackObjects(beam.PTransform):
    """Tracks and geolocates the sightings in each feed's windows, and outputs a `TrackUpdate` for each step of a track.

    Windows may be duplicated or reordered. They are identified by `feed` and `sequence`, so feeds need distinct names.

    Args:
        model, preset, sensitivity, model_threshold: The values given to `DetectObjects`. They set the threshold.
        emit_events: Outputs instead, for each window, the list of events that a mission stores.

    Raises:
        InvalidSettingError, ModelError: An argument cannot be used.
    """

    def __init__(
        self,
        model: Model | ModelSource = None,
        *,
        preset: Literal["default", "paper"] = ScanSettings.preset,
        sensitivity: Literal["low", "normal", "high"] = ScanSettings.sensitivity,
        emit_events: bool = False,
        **model_settings: Any,
    ) -> None:
        super().__init__()
        model = resolve_model(model, preset=preset, sensitivity=sensitivity, device="cpu", **model_settings)
        self._config = TrackerConfig(model.threshold, single_target=model.card.kind == "classifier")
        self._emit_events = emit_events

    def expand(self, input_or_inputs: PCollection) -> Any:
        events = input_or_inputs | TrackTargets(self._config)
        return events if self._emit_events else events | "AttachFixes" >> beam.FlatMap(_attach_fixes)


def _attach_fixes(events: list[Event]) -> Iterator[TrackUpdate]:
    """Joins one window's track events with its fixes, and logs its notices."""
    fixes = next((event.fixes for event in events if isinstance(event, WindowGeolocated)), None)
    for event in events:
        if isinstance(event, TrackUpdated):
            fix = fixes[event.sighting] if fixes and event.sighting is not None else None
            yield TrackUpdate(**{name: getattr(event, name) for name in _EVENT_FIELDS}, fix=fix)
        elif isinstance(event, Notice):
            _logger.log(logging.WARNING if event.is_urgent else logging.INFO, "%s: %s", event.source, event.note)

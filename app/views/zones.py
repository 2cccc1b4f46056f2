"""The ignore zones as text and as a layer of the chart."""

from datetime import UTC, datetime
from typing import Any

from ...mission.store.connection import Store
from ...mission.store.zones import read_ignore_zones
from ...schemas.zone import IgnoreZone

ZONE_STYLE = {"color": "#6b2d8f", "weight": 2, "dashArray": "6 4", "fillColor": "url(#hatch-dots)", "fillOpacity": 1}


def describe_zone(zone: IgnoreZone) -> str:
    """Returns text such as "on the chart, by Helm at 14:05 UTC"."""
    location = f"on the picture of {zone.feed}, while the camera keeps that view" if zone.feed else "on the chart"
    return f"{location}, by {zone.operator_name} at {datetime.fromtimestamp(zone.created_at, UTC):%H:%M} UTC"


def build_zone_layers(store: Store) -> list[dict[str, Any]]:
    """Returns one layer with the water of every zone, or none."""
    if not (zones := read_ignore_zones(store)):
        return []
    from ...mission.contacts.zones import locate_zone  # imports shapely

    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[(lon, lat) for lat, lon in (*ring, ring[0])]]},
            "properties": {"label": f"zone {zone.id}"},
        }
        for zone in zones
        if (ring := locate_zone(store, zone))
    ]
    layer = {"name": "ignore-zones", "style": ZONE_STYLE, "legend": [{"label": "ignored: NOT searched"}]}
    return [layer | {"geojson": {"type": "FeatureCollection", "features": features}}] if features else []

"""The POD map as a GeoTIFF for QGIS: one band of whole percentages, on WGS84 latitude and longitude."""

from pathlib import Path

import numpy as np
from PIL import Image, TiffImagePlugin, TiffTags

from ...geo.pod_grid import Raster
from ...schemas.settings.export import ExportSettings
from ..pod import read_pod_map
from ..pod_text import describe_assumptions, describe_pod
from ..store.connection import Store

MAX_CELL_COUNT = 16_000_000
NO_DATA = 255  # nothing was searched
_EMPTY_RASTER = Raster(np.full((1, 1), np.nan), 0, 0, 1e-5, 1e-5)
_DESCRIPTION, _PIXEL_SCALE, _TIEPOINT, _GEO_KEYS, _GDAL_NO_DATA = 270, 33550, 33922, 34735, 42113
# A header, and then the keys for: a geographic model, pixels as areas, and EPSG:4326.
_GEO_KEY_DIRECTORY = (1, 1, 0, 3, 1024, 0, 1, 2, 1025, 0, 1, 1, 2048, 0, 1, 4326)


def write_pod_geotiff(store: Store, path: Path, settings: ExportSettings) -> list[str]:
    """With no curve, or no searched water that can be placed, it writes one cell of no data and returns a warning."""
    pod_map, warnings = read_pod_map(store, settings.target), []
    if not pod_map.is_known:
        warnings.append(f"The POD map is empty. {describe_pod(pod_map)}")
    elif pod_map.grid.is_empty:
        warnings.append("The POD map is empty, because no searched footage has a position on the water.")
    pods, south, west, north, east = _EMPTY_RASTER if warnings else pod_map.grid.to_raster(MAX_CELL_COUNT)
    description = f"seaspot probability of detection in percent, for {pod_map.target}. "
    description += " ".join([*warnings, *describe_assumptions(pod_map)])
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, tag_type, value in (
        (_DESCRIPTION, TiffTags.ASCII, description),
        (_PIXEL_SCALE, TiffTags.DOUBLE, ((east - west) / pods.shape[1], (north - south) / len(pods), 0.0)),
        (_TIEPOINT, TiffTags.DOUBLE, (0.0, 0.0, 0.0, west, north, 0.0)),
        (_GEO_KEYS, TiffTags.SHORT, _GEO_KEY_DIRECTORY),
        (_GDAL_NO_DATA, TiffTags.ASCII, str(NO_DATA)),
    ):
        tags.tagtype[tag] = tag_type
        tags[tag] = value
    percentages = np.nan_to_num(pods * 100, nan=NO_DATA).astype(np.uint8)
    # Uncompressed, so that the description is at the start of the file, where it marks the file as seaspot's.
    Image.fromarray(percentages).save(path, "TIFF", tiffinfo=tags)
    return warnings

"""`seaspot.plan_search`, and a plan's files. They are in this layer because the briefing is a template."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..connectors.storage.atomic import write_atomically
from ..mission.exports.registry import translate_write_errors
from ..mission.planning.inputs import plan_flight
from ..mission.planning.route_files import render_gpx, render_kml, render_qgc_plan
from ..mission.store.connection import open_store
from ..schemas.errors import OutputExistsError
from ..schemas.plan import AreaSettings, PlanSettings, SearchPlan
from ..schemas.settings.fields import build_settings
from .views.briefing import render_briefing

BRIEFING_FILE_NAME = "briefing.html"


class PlanFile(NamedTuple):
    label: str
    render: Callable[[SearchPlan], str]


PLAN_FILES = {
    BRIEFING_FILE_NAME: PlanFile("Briefing", render_briefing),
    "route.kml": PlanFile("KML", render_kml),
    "route.gpx": PlanFile("GPX", render_gpx),
    "route.plan": PlanFile("QGroundControl", render_qgc_plan),
}


def plan_search(
    area: str | os.PathLike[str] | None = None,
    output_directory: str | os.PathLike[str] | None = None,
    *,
    mission: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> SearchPlan:
    """Plans a search flight, as `seaspot plan` does. Check the result's `warnings`.

    Args:
        area: A GeoJSON, KML, KMZ or GPX file.
        output_directory: Receives the briefing and the route. The default is to write nothing.
        mission: A mission directory. It supplies the defaults, and the water that is already searched.
        overwrite: Replaces an earlier plan in `output_directory`.
        **settings: The flags of `seaspot plan`, with underscores: `fov=72, width=1920`. `--from` is `last_known`.

    Raises:
        InputError: A setting, the area or the mission cannot be used, or `output_directory` holds a plan.
        TypeError: A keyword is not a setting.
    """
    source, plan_settings = build_settings({"area": area, **settings}, AreaSettings, PlanSettings)
    with open_store(Path(mission).expanduser()) if mission else contextlib.nullcontext() as store:
        plan = plan_flight(source, plan_settings, store)
    if output_directory is not None:
        _write_plan(plan, Path(output_directory).expanduser(), overwrite)
    return plan


def _write_plan(plan: SearchPlan, directory: Path, overwrite: bool) -> None:
    contents = {directory / name: file.render(plan) for name, file in PLAN_FILES.items()}
    if not overwrite and (existing := next(filter(Path.exists, contents), None)):
        raise OutputExistsError(f"{existing}: it already exists: use another --out, or add --overwrite")
    for path, content in contents.items():
        with translate_write_errors(path), write_atomically(path) as file:
            file.write(content)

"""A plan's figures and warnings in words, for the terminal, the page, the briefing and the route files."""

import math

from ...schemas.plan import Pattern, PlanWarning, PodLimit, SearchPlan
from ...schemas.pod import round_pod_down

PILOT_NOTICE = "This plan knows no obstacles, terrain or airspace. The pilot must check it before flying."
POD_NOTICE = "POD is a model's estimate. It is never proof that nobody is there."
PATTERN_LABELS: dict[Pattern, str] = {
    "parallel": "Parallel track",
    "expanding-square": "Expanding square",
    "sector": "Sector search",
    "remaining": "Parallel track over the remaining water",
}
LIMIT_TEXTS: dict[PodLimit, str] = {
    PodLimit.DETECTOR: "the detector misses some faint targets from any height, and mostly the same ones on every pass",
    PodLimit.TARGET_SIZE: "the target is too small in this camera's picture. Use more pixels or a narrower lens",
    PodLimit.CONDITIONS: "the mission's latest footage shows a rough sea, blur, haze or poor light",
    PodLimit.SENSITIVITY: "the mission is scanned at low sensitivity",
}


def format_percent(probability: float) -> str:
    return f"{round_pod_down(probability)}%"


def format_title(plan: SearchPlan) -> str:
    repeats = f", flown {plan.pass_count} times" * (plan.pass_count > 1)
    return f"{PATTERN_LABELS[plan.pattern]} for a {plan.target}{repeats}"


def list_figures(plan: SearchPlan) -> list[tuple[str, str, str]]:
    """Returns the label, the value and a remark for each figure that the pilot needs."""
    settings = plan.settings
    relative = f"; {plan.relative_altitude_m:g} m above take-off" * bool(settings.launch_height)
    prior = f"now {format_percent(plan.prior_pod)}; " * (plan.pattern == "remaining")
    conditions = ", in the conditions of the latest footage" * plan.has_measured_conditions
    transit = "with" if plan.launch else "WITHOUT"
    return [
        ("Height", f"{plan.height_m:g} m", f"{plan.height_m / 0.3048:.0f} ft above the water{relative}"),
        (
            "Gimbal pitch",
            f"{plan.gimbal_pitch_deg:g}°",
            "straight down" if plan.gimbal_pitch_deg == -90 else "facing forward",
        ),
        ("Speed", f"{plan.speed_mps:g} m/s", f"{plan.speed_mps * 3.6:.0f} km/h over the ground"),
        (
            "Track spacing",
            f"{plan.track_spacing_m:.0f} m",
            "at the outer ends" if plan.pattern == "sector" else "between legs",
        ),
        ("First leg", f"{plan.heading_deg:03.0f}°T", f"{len(plan.waypoints)} waypoints"),
        ("Time", f"{math.ceil(plan.minutes)} min", f"{plan.length_m / 1000:.1f} km"),
        ("Batteries", f"{plan.batteries}", f"{settings.battery_minutes:g} min each, {transit} the way out and back"),
        ("POD", format_percent(plan.pod), f"{prior}the aim is {settings.pod * 100:g}%{conditions}"),
    ]


def format_figure_lines(plan: SearchPlan) -> list[str]:
    return [f"{label}: {value} ({remark})" for label, value, remark in list_figures(plan)]


def format_warnings(plan: SearchPlan) -> list[str]:
    texts = {
        PlanWarning.AIM_NOT_REACHED: f"The aim of {plan.settings.pod * 100:g}% is NOT reached: "
        f"{LIMIT_TEXTS[plan.pod_limit or PodLimit.DETECTOR]}. This plan reaches {format_percent(plan.pod)}. "
        f"Flying it three times would reach {format_percent(plan.max_repeated_pod)}.",
        PlanWarning.DARKNESS: "The sun is down for some or all of this flight. The POD holds in daylight only.",
        PlanWarning.GLINT_IN_VIEW: "The sun's glint will be in view on some legs, where the POD is lower than stated. "
        "Scan each flight, and plan the remaining water again.",
        PlanWarning.SUN_UNKNOWN: "The start time is unknown, so the legs take no account of the sun's glint.",
        PlanWarning.CROSSES_HOLE: "The route passes over a hole in the area. If that is land or closed airspace, "
        "move the waypoints or divide the area.",
        PlanWarning.DRIFT_DURING_SEARCH: f"The target drifts about {plan.drift_m or 0:.0f} m during this search, and "
        "may leave the area. Plan again after each flight.",
        PlanWarning.FORECAST_OUTGROWS_AREA: "The drift forecast keeps growing. Halfway through this search, the chance "
        f"that the target is in the area is only {format_percent(plan.containment or 0)}. "
        "Plan again after each flight.",
    }
    return [texts[warning] for warning in plan.warnings]

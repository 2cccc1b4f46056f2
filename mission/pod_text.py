"""What a POD map says, in words for crews. The page, the report, the terminal and the export share them."""

from ..geo.formatting import format_time
from ..schemas.pod import TARGET_SIZES_M, round_pod_down
from .pod import PodMap


def describe_pod(pod_map: PodMap) -> str:
    """Returns the assigned area's one figure, or why there is none."""
    if not pod_map.is_known:
        return f"Probability of detection (POD) unknown: the model was never measured on a {_name_target(pod_map)}."
    if pod_map.area is None:
        return "Load or draw the assigned area to get its probability of detection (POD)."
    km2 = pod_map.area.km2
    area = f"{pod_map.area.name or 'the assigned area'} ({km2:,.{2 if km2 >= 0.1 else 4}f} km²)"
    return f"Probability of detection (POD) {pod_map.area_percent}% for a {_name_target(pod_map)} in {area}."


def describe_assumptions(pod_map: PodMap) -> list[str]:
    """Returns what the map and its figure assume, and which footage adds nothing to them."""
    frames, sentences = pod_map.frames, []
    if pod_map.is_known:
        sentences += [
            "This is a model's estimate, never proof that nobody is there.",
            f"It assumes a target {TARGET_SIZES_M[pod_map.target]:g} m across, on the surface"
            + (", equally likely to be anywhere in the area" if pod_map.area else "")
            + ", and that someone looks at every contact.",
        ]
    if frames.mapped:
        sentences += _describe_drift(pod_map)
    undrifted = "Nothing is added for {}" if pod_map.valid_at else "The water in {} is not moved"
    counted_sentences = (
        (frames.undrifted, undrifted + ", as the time or its zone is unknown: give the time zone."),
        (frames.later, "Nothing is added for {} taken after the time of this map."),
        (frames.unplaced, "Nothing is added for {} with no position, camera angle or usable range."),
        (frames.without_curve, "Nothing is added for {} searched with a model that was not measured on this target."),
        (frames.unmeasured, "A choppy sea in clear daylight is assumed for {} with no record of the conditions."),
    )
    sentences += [text.format(f"{count:,} frame{'s' * (count != 1)}") for count, text in counted_sentences if count]
    return sentences + ["Water in an ignore zone counts as not searched."] * pod_map.has_ignored_water


def _describe_drift(pod_map: PodMap) -> list[str]:
    if pod_map.valid_at is None:
        advice = "Enter the wind and the current to move it with the drift."
        return [] if pod_map.frames.undrifted else [f"The searched water is taken to be still. {advice}"]
    sentences = [
        f"The searched water has drifted to where it is at {format_time(pod_map.valid_at)}, taking the wind and the "
        "current as exact. The older the search, the less sure that is."
    ]
    now, at_end = (round_pod_down(pod or 0) for pod in (pod_map.area_pod, pod_map.area_pod_at_end))
    return sentences + [f"When the last footage was taken, the area's POD was {at_end}%."] * (now != at_end)


def _name_target(pod_map: PodMap) -> str:
    special_names = {"person-lifejacket": "person in a life jacket", "debris": "piece of debris"}
    return special_names.get(pod_map.target, pod_map.target.replace("-", " "))

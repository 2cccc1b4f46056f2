"""Formats the evaluation of labelled video: a line for the console, a self-contained page, and JSON."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...models.training.evaluation.tracking_metrics import VideoFigures
from ...pipelines.evaluate import VideoEvaluation
from .evaluation_files import write_evaluation_files


def format_video_figures(figures: VideoFigures) -> str:
    parts = []
    if figures.objects:
        low, high = figures.found_interval
        parts.append(f"{figures.found} of {figures.objects} objects found (95%: {low:.0%} to {high:.0%})")
    if figures.median_alert_s is not None:
        parts.append(f"first alert after a median of {figures.median_alert_s:.1f} s")
    low, high = figures.false_per_hour_interval
    parts.append(f"{figures.false_per_hour:,.0f} false contacts an hour (95%: {low:,.0f} to {high:,.0f})")
    if figures.hota is not None:
        parts.append(f"HOTA {figures.hota:.3f}")
    return f"{', '.join(parts)}, in {figures.seconds:,.0f} s of video"


def write_video_evaluation_report(
    output_directory: Path, evaluations: Sequence[VideoEvaluation], cautions: Sequence[str]
) -> Path:
    document = {"cautions": cautions, "models": msgspec.to_builtins(evaluations)}
    return write_evaluation_files(output_directory, document, "video_evaluation.html", {}, document)

"""Settings for exports. The formats are listed in mission/exports/formats.py."""

from dataclasses import dataclass
from pathlib import Path

from ..position import Notation
from .fields import Settings, define_setting


@dataclass(frozen=True)
class ExportSettings(Settings):
    notation: Notation = define_setting(
        "ddm",
        "how positions are written in text: ddm is degrees and decimal minutes, dd decimal degrees, dms degrees, "
        "minutes and seconds, and mgrs a grid reference",
    )
    dismissed: bool = define_setting(False, "include the contacts that an operator has dismissed")
    feed: str | None = define_setting(
        None, "for --format video: the name of the feed to annotate; needed only if the mission has several"
    )
    labels: Path | None = define_setting(
        None, "for --format coco: a COCO labels file whose image and category ids the results must use"
    )
    target: str | None = define_setting(
        None, "for --format pod: the target, such as head, person or life-raft (default: the mission's)"
    )

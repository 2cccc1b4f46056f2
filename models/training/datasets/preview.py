"""Renders a dataset's contact sheet from its shards."""

from collections.abc import Sequence

from ....connectors.storage.filesystem import join_path, read_records
from ....schemas.dataset import REPRESENTATIONS, Shard
from .contact_sheet import render_sheet
from .tfrecord import decode_tile
from .tiles import decode_image, encode_png


def render_dataset_preview(shards: Sequence[Shard], directory: str) -> bytes:
    """Returns a PNG with one row of sample tiles for each fold and class."""
    rows = []
    for fold in sorted({shard.fold for shard in shards}):
        for class_name, positive in (("positive", True), ("negative", False)):
            shard = next(
                shard
                for shard in shards
                if shard.fold == fold and (shard.positive_count if positive else shard.negative_count)
            )
            rgb, gray, edges = (
                _read_pngs(join_path(directory, name, shard.name), positive) for name in REPRESENTATIONS
            )
            # The three variants of an image are consecutive records.
            samples = rgb[:3] + gray[:3] + edges[:3] + rgb[3 :: max(len(rgb) // 12, 1) * 3][:4]
            caption = f"fold {fold}, {class_name}: plain, blurred and darkened, in colour, grey and edges; then others"
            rows.append((caption, [decode_image(png) for png in samples]))
    return encode_png(render_sheet(rows))


def _read_pngs(path: str, positive: bool) -> list[bytes]:
    return [tile.png for tile in map(decode_tile, read_records(path)) if tile.positive == positive]

"""Show what a classifier sees in photos: its edges, feature maps and saliency."""

import argparse
import sys
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from ..console.tensorflow_logging import load_tensorflow


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", type=Path, metavar="PHOTO", help="image files")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory for the images")
    parser.add_argument(
        "--model",
        type=Path,
        default=BUNDLED_MODELS_DIRECTORY / "paper",
        metavar="DIR",
        help="a classifier (default: the bundled one)",
    )
    parser.add_argument(
        "--halves",
        action="store_true",
        help="explain the halves of the photo at 256×128, as a dataset of two directories holds them, "
        "and not the two best of the tiles that a scan takes",
    )


def run(args: argparse.Namespace) -> int:
    ModelCard.load(args.model, "classifier")
    load_tensorflow()
    import numpy as np

    from ...models.paper.detection import split_into_tiles
    from ...models.paper.loader import load_classifier
    from ...models.runtime.engine import build_batch
    from ...models.training.datasets.tiles import decode_image, encode_png, split_into_halves, to_gray
    from ...models.training.evaluation.saliency import render_explanation

    network, explained_count = load_classifier(args.model), 0
    for photo_number, path in enumerate(args.photos, 1):
        try:
            bgr = decode_image(path.read_bytes())
        except (OSError, ValueError) as error:
            print(f"seaspot: {path}: {getattr(error, 'strerror', None) or error}", file=sys.stderr)
            continue
        if args.halves:
            gray_tiles = {
                side: to_gray(half)
                for side, (half, _) in zip(("left", "right"), split_into_halves(bgr, True), strict=True)
            }
        else:
            tiles = split_into_tiles(to_gray(bgr))
            logits = np.ravel(network.predict(build_batch([tile for _, tile in tiles]), verbose=0))  # pyright: ignore[reportArgumentType]
            gray_tiles = {
                f"x{box.left}-y{box.top}": tile.gray
                for box, tile in (tiles[index] for index in np.argsort(-logits)[:2])
            }
        args.out.mkdir(parents=True, exist_ok=True)
        for tile_name, gray in gray_tiles.items():
            score, sheet = render_explanation(network, np.ascontiguousarray(gray))
            sheet_path = args.out / f"{photo_number}-{path.stem}-{tile_name}.png"
            sheet_path.write_bytes(encode_png(sheet))
            print(f"{sheet_path}: score {score:.2f}")
        explained_count += 1
    if not explained_count:
        raise InputError("none of the photos could be read")
    return 0 if explained_count == len(args.photos) else 3

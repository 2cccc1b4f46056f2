"""Contact sheets: captioned grids of small images, for visual inspection."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....schemas.dataset import TILE_PX

GAP_PX = 2
CAPTION_PX = 22


def render_sheet(rows: Sequence[tuple[str, Sequence[np.ndarray]]]) -> np.ndarray:
    """Returns a BGR grid. Each row is a caption above its gray or BGR images, each resized to a tile."""
    step = TILE_PX + GAP_PX
    columns = max(3, *(len(images) for _, images in rows))
    sheet = np.full((len(rows) * (step + CAPTION_PX), columns * step, 3), 255, np.uint8)
    for row, (caption, images) in enumerate(rows):
        top = row * (step + CAPTION_PX) + CAPTION_PX
        cv2.putText(sheet, caption, (2, top - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        for column, image in enumerate(images):
            resized = cv2.resize(image, (TILE_PX, TILE_PX), interpolation=cv2.INTER_NEAREST)
            sheet[top : top + TILE_PX, column * step : column * step + TILE_PX] = np.atleast_3d(resized)
    return sheet

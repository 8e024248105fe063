"""Contact sheets of grains, with their outlines drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import cv2
import imagecodecs
import numpy as np

from pollen_lab.core.files import atomic
from pollen_lab.morphometry.outlining import View

TILE_PX, LINE_PX = 220, 14
COLUMNS, ROWS = 6, 4
NAME_LETTERS = 36
ROOM = 1.35  # a tile's width over its grain's
COLOURS = ((225, 0, 60), (0, 90, 255))


def tile(
    image: np.ndarray, box: np.ndarray | None, outlines: Sequence[np.ndarray], label: str, name: str
) -> np.ndarray:
    """The surroundings of an xyxy box, or the whole image, above a label and the end of a name."""
    if box is None:
        view = View(np.array(image.shape[1::-1]) / 2, max(image.shape[:2]), TILE_PX)
    else:
        view = View((box[:2] + box[2:]) / 2, ROOM * max(box[2:] - box[:2]), TILE_PX)
    picture = view.picture(image)
    for outline, colour in zip(outlines, COLOURS, strict=False):
        points = np.rint((view.from_image(outline) - 0.5) * 16).astype(np.int32)
        cv2.polylines(picture, [points], True, colour, 1, cv2.LINE_AA, shift=4)
    picture = cv2.copyMakeBorder(picture, 0, 2 * LINE_PX + 4, 0, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    for number, text in enumerate([label, name[-NAME_LETTERS:]], 1):
        corner, letters = (1, TILE_PX + number * LINE_PX - 2), text.encode("ascii", "replace").decode()
        cv2.putText(
            picture, letters, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4 if number == 1 else 0.3, (0, 0, 0), 1, cv2.LINE_AA
        )
    return picture


class Sheets:
    """Writes `name`-001.jpg and so on as they fill, and the last one on leaving the `with` block."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name, self.written = folder, name, 0
        self.tiles: list[np.ndarray] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.tiles:
            self._write()

    def add(self, picture: np.ndarray) -> None:
        self.tiles.append(picture)
        if len(self.tiles) == COLUMNS * ROWS:
            self._write()

    def _write(self) -> None:
        tiles = self.tiles + [np.full_like(self.tiles[0], 255)] * (-len(self.tiles) % COLUMNS)
        sheet = np.vstack([np.hstack(tiles[first : first + COLUMNS]) for first in range(0, len(tiles), COLUMNS)])
        self.tiles, self.written = [], self.written + 1
        with atomic(self.folder / f"{self.name}-{self.written:03d}.jpg") as partial:
            partial.write_bytes(imagecodecs.jpeg8_encode(sheet, level=88, subsampling="444"))

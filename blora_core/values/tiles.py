"""A large picture as overlapping tiles, which are redrawn one at a time."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from .framing import Size

TILE_REDRAW = 0.3  # Enough for new detail, and too little for a tile to draw the whole subject again.


class Tile(NamedTuple):
    left: int
    top: int
    size: Size
    overlaps: tuple[int, int]  # With the tiles to its left and above it.

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.size[0], self.top + self.size[1]

    def fading_in(self) -> Image.Image:
        """A mask that leads from the tiles before it into this one."""
        across, down = (
            np.minimum((np.arange(n) + 1) / (over + 1), 1) for n, over in zip(self.size, self.overlaps, strict=True)
        )
        return Image.fromarray((255 * np.outer(down, across)).round().astype(np.uint8))


def tiles(size: Size, side: int) -> list[Tile]:
    """Row by row, each of the model's own size where the picture is that large."""
    columns, rows = (_spans(length, side) for length in size)
    return [
        Tile(left, top, (width, height), (over, above)) for top, height, above in rows for left, width, over in columns
    ]


def _spans(length: int, side: int) -> list[tuple[int, int, int]]:
    """The start, the length and the overlap of each."""
    side = min(side, length // 8 * 8)
    count = math.ceil((length - side) / (side * 7 / 8)) + 1
    starts = [round(number * (length - side) / max(count - 1, 1)) for number in range(count)]
    return [
        (start, side, before + side - start if start else 0)
        for before, start in zip([0, *starts], starts, strict=False)
    ]

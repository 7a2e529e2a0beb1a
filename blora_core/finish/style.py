"""The style's pictures, as a source of colours, contrasts and patches."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from PIL import Image

from ..values.framing import Size
from .filters import Pixels, bands, blurred, contrast, local_energy, resized, size_of, to_pixels
from .search import PATCH

SAMPLES = CANDIDATES = 4096
COLOUR_BIAS, PATCH_BIAS = 0.2, 1.0  # Towards busy parts, so that bare paper does not swallow the subject.
MARGIN = 0.04  # Left out on each side, since a frame would turn up as straight dark lines.
LONGEST = 3  # Times the shorter side.


class Swatch:
    """One style picture. A `scale` is the length in pixels at which its shorter side is used."""

    def __init__(self, picture: Image.Image, share: float) -> None:
        self.share = share
        shorter = min(picture.size)
        left, top = (int(max(side * MARGIN, (side - LONGEST * shorter) / 2)) for side in picture.size)
        self._pixels = to_pixels(picture.crop((left, top, picture.width - left, picture.height - top)))
        small = self.at(224).astype(np.float32)
        activity = local_energy(small - blurred(small, 3), 8).sum(2)
        self._activity = np.minimum(activity, np.quantile(activity, 0.9)) + 0.02 * activity.mean() + 1e-3

    def at(self, scale: float) -> Pixels:
        return resized(self._pixels, self._size_at(scale))

    def _size_at(self, scale: float) -> Size:
        width, height = size_of(self._pixels)
        factor = scale / min(width, height)
        return round(width * factor), round(height * factor)

    def places(self, count: int, bias: float, random: Generator) -> Pixels:
        """(count, 2) rows and columns from 0 to 1. With a bias, they favour the parts where something is going on."""
        chances = self._activity.ravel().astype(np.float64) ** bias
        cells = np.unravel_index(random.choice(len(chances), count, p=chances / chances.sum()), self._activity.shape)
        places: Pixels = (np.stack(cells, 1) + random.random((count, 2))) / self._activity.shape
        return places

    def colours(self, count: int, scale: float, random: Generator) -> Pixels:
        pixels = self.at(scale)
        rows, columns = (self.places(count, COLOUR_BIAS, random) * pixels.shape[:2]).astype(int).T
        return pixels[rows, columns]

    def corners(self, count: int, side: int, scale: float, random: Generator) -> Pixels:
        """Those of random squares in busy parts, from 0 to 1, and on whole pixels at this scale."""
        shape = np.array(self._size_at(scale)[::-1])
        corners: Pixels = (
            np.clip((self.places(count, PATCH_BIAS, random) * shape - side / 2).round(), 0, shape - side) / shape
        )
        return corners

    def cut(self, corners: Pixels, side: int, scale: float) -> Pixels:
        """(count, side, side, 3): the squares at these corners, which run from 0 to 1."""
        source = self.at(min(scale, max(min(size_of(self._pixels)), 1024)))
        own_side = round(side * min(size_of(source)) / scale)
        windows = sliding_window_view(source, (own_side, own_side, 3))[:, :, 0]
        rows, columns = np.minimum((corners * source.shape[:2]).round().astype(int), np.array(windows.shape[:2]) - 1).T
        # Enlarged as one tall picture. What that smears between squares falls where stamps have faded out.
        column = windows[rows, columns].reshape(-1, own_side, 3)
        return resized(column, (side, side * len(corners))).reshape(-1, side, side, 3)


class Style:
    """Several pictures, each with its share of all that is taken from them."""

    def __init__(self, pictures: Sequence[tuple[Image.Image, float]]) -> None:
        total = sum(weight for _, weight in pictures)
        self.swatches = [Swatch(picture, weight / total) for picture, weight in pictures]

    def colours(self, count: int, scale: float, random: Generator) -> Pixels:
        """About so many, as (count, 3)."""
        colours = [swatch.colours(round(count * swatch.share), scale, random) for swatch in self.swatches]
        return np.concatenate(colours).astype(np.float32)

    def contrasts(self, sigmas: Sequence[float], scale: float) -> Pixels:
        """(bands, 3): the contrast of each of `bands`."""
        each = [[contrast(band) for band in bands(s.at(scale).astype(np.float32), sigmas)] for s in self.swatches]
        return np.asarray(np.average(each, 0, [swatch.share for swatch in self.swatches]), np.float32)


class Bank:
    """Random patches of a style to choose from."""

    def __init__(self, style: Style, scale: float, random: Generator) -> None:
        self._scale = max(round(scale), 2 * PATCH)
        self._swatches = style.swatches
        counts = [math.ceil(CANDIDATES * swatch.share) for swatch in style.swatches]
        self._owners = np.repeat(np.arange(len(counts)), counts)
        corners = [
            swatch.corners(n, PATCH, self._scale, random) for swatch, n in zip(self._swatches, counts, strict=True)
        ]
        self._corners = np.concatenate(corners)
        self.patches = self.stamps(np.arange(len(self._corners)), PATCH)

    def stamps(self, numbers: Pixels, side: int) -> Pixels:
        """These patches with `side` pixels, and as much of the style's detail as that holds."""
        stamps = np.empty((len(numbers), side, side, 3), np.uint8)
        for owner in np.unique(self._owners[numbers]):
            own = self._owners[numbers] == owner
            stamps[own] = self._swatches[owner].cut(self._corners[numbers[own]], side, self._scale * side / PATCH)
        return stamps

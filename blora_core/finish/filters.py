"""Filters on pictures held as arrays: (height, width, 3) in YCrCb from 0 to 255, or one (height, width) plane."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..values.framing import Size

Pixels = NDArray[Any]


def to_pixels(picture: Image.Image) -> Pixels:
    return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2YCrCb)


def to_bytes(pixels: Pixels) -> Pixels:
    return cv2.convertScaleAbs(np.maximum(pixels, 0))


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def side_of(size: Size) -> float:
    """The side of a square with as many pixels."""
    return math.sqrt(size[0] * size[1])


def resized(pixels: Pixels, size: Size) -> Pixels:
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC)


def blurred(pixels: Pixels, sigma: float) -> Pixels:
    """A Gaussian blur. A wide one is done at a smaller size, where it costs less."""
    if sigma < 4:
        return cv2.GaussianBlur(pixels, (0, 0), sigma)
    shrink = int(sigma / 2)
    width, height = size_of(pixels)
    small = resized(pixels, (math.ceil(width / shrink), math.ceil(height / shrink)))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink), (width, height))


def bands(pixels: Pixels, sigmas: Sequence[float]) -> list[Pixels]:
    """The differences of ever wider blurs, and then the widest. They add up to the picture."""
    blurs = [pixels, *(blurred(pixels, sigma) for sigma in sigmas)]
    return [*(finer - wider for finer, wider in pairwise(blurs)), blurs[-1]]


def contrast(band: Pixels) -> Pixels:
    """A band's standard deviation in each channel, and never zero."""
    return cv2.meanStdDev(band)[1].squeeze() + 0.5


def local_energy(band: Pixels, sigma: float) -> Pixels:
    energy: Pixels = np.sqrt(blurred(band * band, sigma))
    return energy


def moves(values: Pixels, targets: Pixels) -> Pixels:
    """For each level from 0 to 255, how far it must move for the values to be distributed like the targets."""
    now, then = (np.quantile(numbers, (np.arange(128) + 0.5) / 128) for numbers in (values, targets))
    return np.asarray(np.interp(np.arange(256), now, then - now), np.float32)


def combed(pixels: Pixels, length: float) -> Pixels:
    """Smoothed along its edges and never across them, so that grain turns into strokes (Kang et al., 2007)."""
    smooth = blurred(pixels, 1)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    tensor = (across * across - down * down, 2 * across * down)
    cosine, sine = (blurred(cv2.transform(part, np.ones((1, 3))), 2) for part in tensor)
    angle = np.arctan2(sine, cosine) / 2
    step_x, step_y = -np.sin(angle) * (length / 2), np.cos(angle) * (length / 2)
    y, x = np.indices(angle.shape, np.float32)
    total = pixels.copy()
    for steps in (-2, -1, 1, 2):
        total += cv2.remap(pixels, x + steps * step_x, y + steps * step_y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    return total / 5


def guided(colours: Pixels, guide: Pixels) -> Pixels:
    """A small picture's colours on a large one's edges: the colour guided filter (He et al., 2010)."""

    def local_mean(values: Pixels) -> Pixels:
        return cv2.GaussianBlur(values.reshape(*values.shape[:2], -1), (0, 0), 5).reshape(values.shape)

    def covariance(first: Pixels, second: Pixels) -> Pixels:
        outer = "hwi,hwj->hwij"
        local = local_mean(np.einsum(outer, first, second)) - np.einsum(outer, local_mean(first), local_mean(second))
        return np.asarray(local + 0.3 * local.mean((0, 1)))  # Where the guide is flat, the whole picture decides.

    small = resized(guide, size_of(colours))
    damping = np.diag(np.array([130, 32, 32], np.float32))
    slopes = np.linalg.solve(covariance(small, small) + damping, covariance(small, colours))
    offsets = local_mean(colours) - np.einsum("hwi,hwij->hwj", local_mean(small), slopes)
    result: Pixels = cv2.resize(local_mean(offsets), size_of(guide))
    for channel, plane in enumerate(cv2.split(guide)):
        result += cv2.resize(local_mean(slopes[:, :, channel]), size_of(guide)) * cv2.merge([plane] * 3)
    return result

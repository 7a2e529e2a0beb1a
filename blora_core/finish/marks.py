"""Paints with real pieces of the style: large ones everywhere, then ever smaller ones where the content has edges.

The layers follow Hertzmann's painterly rendering (1998), and the choice of pieces his Image Analogies (2001).
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ..values.framing import Size, scaled
from .filters import Pixels, bands, blurred, contrast, local_energy, moves, resized, side_of, size_of, to_bytes
from .search import PATCH, nearest
from .style import SAMPLES, Bank, Style

STEP = PATCH // 2  # Stamps overlap by half.


class Layer(NamedTuple):
    stride: float  # Between stamps, as a share of the picture's side.
    hold: float  # How far it follows the aim's detail, rather than that of the marks below it.
    spread: float
    groups: int


LAYERS = (
    Layer(stride=1 / 32, hold=1, spread=0.8, groups=24),
    Layer(stride=1 / 64, hold=0.9, spread=0.62, groups=6),
    Layer(stride=1 / 128, hold=0.45, spread=0.66, groups=3),
    Layer(stride=1 / 170, hold=0.22, spread=0.6, groups=3),
)
FINEST_STRIDE = 1 / 256
EDGE_THRESHOLD = 0.55  # The edge strength from which the smaller stamps cover the largest.
TINT = 0.6  # How far a stamp is tinted to the colour of its place.
GROUND = 0.55  # How far the first layer's broad shapes are corrected to the aim's.
HOLD_BROAD = 0.4  # The least that a layer follows those shapes.
SHARPEN = 0.75
EVEN_HOLD, EDGE_HOLD = 0.13, 0.12  # How much of the aim shows through the paint: everywhere, and more on edges.
TONE_PULL = 0.7
CONTRAST_SIGMAS = (1, 2.5, 6, 16)  # In pixels of a picture 512 across.
CONTRAST_GAINS = np.outer((1.35, 1, 0.95, 1), (1, 1.2, 1.2))  # By band and channel, against the style's own.


def painted(aim: Pixels, style: Style, size: Size, zoom: float, brush: float, random: Generator) -> Pixels:
    """The style is used at `zoom` times the picture's side, times the brush."""
    side, edges = side_of(size), _edge_strength(aim)
    cover = cv2.resize(np.clip(4 * (edges - EDGE_THRESHOLD) + 0.5, 0, 1), size)
    canvas = aim = resized(aim, size)
    for layer in LAYERS:
        stride = max(STEP, round(side * max(layer.stride * brush**0.6, FINEST_STRIDE)))
        first = layer is LAYERS[0]
        wanted = _wanted(canvas, aim, layer.hold, stride)
        where = np.ones_like(cover) if first else cover
        stamped = _stamped(wanted, where, style, zoom * side * brush, stride, layer, random)
        if first:
            canvas = stamped + GROUND * blurred(aim - stamped, side / 170 * brush)
        else:
            canvas = cv2.blendLinear(stamped, canvas, cover, 1 - cover)
    hold = cv2.resize(np.minimum((EVEN_HOLD + EDGE_HOLD * edges**2) / brush, 1), size)
    canvas = cv2.blendLinear(aim, canvas, hold, 1 - hold)

    # Overlapping stamps average towards grey. Ink must be black again, and each band as strong as the style's.
    tones, styles = canvas[..., 0], style.colours(SAMPLES, zoom * side, random)[:, 0]
    canvas[..., 0] = tones + cv2.LUT(to_bytes(tones), TONE_PULL * moves(tones[::5, ::5].ravel(), styles))
    return _with_contrast(canvas, style, zoom)


def _edge_strength(aim: Pixels) -> Pixels:
    """From 0 where the picture is even to 1 on edges that stand out in it."""
    tones, unit = aim[..., 0].copy(), side_of(size_of(aim)) / 724
    energy = local_energy(blurred(tones, unit) - blurred(tones, 5 * unit), 5 * unit)
    usual = (energy.mean() + np.median(energy[::4, ::4])) / 2
    strength: Pixels = np.minimum(energy / (1.5 * usual + 0.5), 1)
    return strength


def _wanted(canvas: Pixels, aim: Pixels, hold: float, stride: int) -> Pixels:
    """What a layer's stamps should look like, at the size where each is one patch, and with a border for the outer."""
    columns, rows = (math.ceil(side / stride) for side in size_of(canvas))

    def shrunk(pixels: Pixels) -> Pixels:
        below, right = rows * stride - pixels.shape[0], columns * stride - pixels.shape[1]
        return resized(
            cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT), (columns * STEP, rows * STEP)
        )

    marks = shrunk(canvas)
    marks += SHARPEN * (marks - blurred(marks, 1.2))
    error = shrunk(aim) - marks
    wanted = marks + hold * error + max(HOLD_BROAD - hold, 0) * blurred(error, 3.9)
    return to_bytes(cv2.copyMakeBorder(wanted, STEP, STEP, STEP, STEP, cv2.BORDER_REFLECT))


def _stamped(
    wanted: Pixels, where: Pixels, style: Style, scale: float, stride: int, layer: Layer, random: Generator
) -> Pixels:
    """One layer. Its stamps are chosen at a small size, and cut from the same places at the canvas's."""
    patches = sliding_window_view(wanted, (PATCH, PATCH, 3))[::STEP, ::STEP, 0]
    rows, columns = patches.shape[:2]
    needed = cv2.dilate(cv2.resize((where > 0).astype(np.uint8), (columns, rows)), np.ones((3, 3))) > 0
    needed[0, 0] = True
    patches = patches[needed]

    bank = Bank(style, scale * STEP / stride, random)
    chosen = nearest(patches, bank.patches, layer.spread, layer.groups, random)
    used, numbers = np.unique(chosen, return_inverse=True)
    grid, tints = np.zeros((rows, columns), int), np.zeros((rows, columns, 3), np.float32)
    grid[needed] = numbers
    tints[needed] = TINT * (_mean_colours(patches) - _mean_colours(bank.patches)[chosen])

    width, height = size_of(where)
    stamps = _overlaid(bank.stamps(used, 2 * stride), grid)[:height, :width]
    half = stride // 2
    return stamps + cv2.resize(tints, (columns * stride, rows * stride))[half : half + height, half : half + width]


def _mean_colours(patches: Pixels) -> Pixels:
    return cv2.resize(patches.reshape(-1, PATCH, 3), (1, len(patches)), interpolation=cv2.INTER_AREA)[:, 0].astype(int)


def _overlaid(stamps: Pixels, grid: Pixels) -> Pixels:
    """A stamp centred on each point of the grid, fading into its neighbours."""
    stride, (rows, columns) = stamps.shape[1] // 2, grid.shape
    fade = np.sin(np.pi * (np.arange(2 * stride) + 0.5) / (2 * stride)) ** 2.6
    fade = (fade / (fade + np.roll(fade, stride))).astype(np.float32)
    window = np.outer(fade, fade)[..., None].repeat(3, 2)
    # A square between four points gets the near quarter of each one's stamp.
    halves = ((slice(stride, None), slice(None, -1)), (slice(None, stride), slice(1, None)))
    squares = np.zeros((rows - 1, columns - 1, stride, stride, 3), np.float32)
    for stamp_rows, grid_rows in halves:
        for stamp_columns, grid_columns in halves:
            quarters = stamps[:, stamp_rows, stamp_columns] * window[stamp_rows, stamp_columns]
            squares += quarters[grid[grid_rows, grid_columns]]
    return squares.swapaxes(1, 2).reshape((rows - 1) * stride, -1, 3)


def _with_contrast(canvas: Pixels, style: Style, zoom: float) -> Pixels:
    side = min(512, side_of(size_of(canvas)))
    sigmas = [sigma * side / 512 for sigma in CONTRAST_SIGMAS]
    own = bands(resized(canvas, scaled(size_of(canvas), side)), sigmas)
    change = np.zeros_like(own[0])
    for band, wanted, gain in zip(own, style.contrasts(sigmas, zoom * side), CONTRAST_GAINS, strict=False):
        change += cv2.transform(band, np.diag(np.clip(gain * wanted / contrast(band), 0.6, 2.2) - 1))
    return canvas + resized(change, size_of(canvas))

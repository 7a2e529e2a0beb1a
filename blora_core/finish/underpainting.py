"""What the marks aim at: the content's shapes, with the style's contrast and palette."""

import cv2
import numpy as np
from numpy.random import Generator

from .filters import Pixels, bands, blurred, contrast, local_energy, side_of, size_of
from .style import Style

SIGMAS = (1.5, 3, 6, 12, 24)  # In pixels of a picture 640 across.
CHROMA = 0.65  # How much a difference in colour counts as one in tone.
OUTLINES = 8.0
DETAIL = 1.4
CONTRAST_PULL = 0.65
MODEL_TONES = 0.5  # The model's share in the broad lights and darks.
PALETTE_PULL = 0.62
SAMPLES, QUANTILES = 4096, 64


def underpainting(content: Pixels, coloured: Pixels, style: Style, scale: float, random: Generator) -> Pixels:
    """`coloured` is the content in the model's colours."""
    unit = side_of(size_of(content)) / 640
    sigmas = [sigma * unit for sigma in SIGMAS]
    own = bands(_outlined_tones(content, unit), sigmas)
    own[-1] = own[-1] - own[-1].mean()

    # A style of thin lines on paper has no broad contrast, so matching each band turns a photo into its outlines.
    wanted, present = style.contrasts(sigmas, scale)[:, 0], np.array([contrast(band) for band in own])
    overall = np.linalg.norm(wanted) / np.linalg.norm(present)
    gains = overall * np.clip(wanted / present / overall, 1 / 6, 3) ** CONTRAST_PULL
    *details, broad = (band * float(gain) for band, gain in zip(own, gains, strict=True))

    lightness = coloured[..., 0].mean()
    models = blurred(coloured[..., 0], sigmas[-1]) - lightness
    models *= min(1, float(contrast(broad) / contrast(models)))
    aim = coloured.copy()
    aim[..., 0] = lightness + DETAIL * sum(details) + broad + MODEL_TONES * (models - broad)
    return aim + PALETTE_PULL * (_recoloured(aim, style.colours(SAMPLES, scale, random), random) - aim)


def _outlined_tones(content: Pixels, unit: float) -> Pixels:
    """Grey, with dark lines along the edges. Colour counts too, or a subject as light as its ground would fade."""
    samples = content[::4, ::4].reshape(-1, 3)
    spread = cv2.calcCovarMatrix(samples, np.empty(0), cv2.COVAR_NORMAL | cv2.COVAR_ROWS)[0]
    main_hue = np.linalg.eigh(spread[1:, 1:])[1][:, -1]
    if main_hue @ spread[0, 1:] < 0:  # It must add to the contrast that there is.
        main_hue = -main_hue
    light, hue = (cv2.transform(content, np.array([mix])) for mix in ([1.0, 0, 0], [0, *CHROMA * main_hue]))
    lines = sum(np.maximum(blurred(plane, 2.8 * unit) - blurred(plane, 0.95 * unit), 0) for plane in (light, hue))
    energy = local_energy(np.asarray(lines), 30 * unit)
    tones: Pixels = light + hue - OUTLINES * np.minimum(2 * lines / (energy + energy.mean() + 0.5), 4)
    return tones


def _recoloured(pixels: Pixels, palette: Pixels, random: Generator) -> Pixels:
    """With the palette's distribution of colours, by sliced optimal transport (Pitié et al., 2007)."""
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    turns = [np.linalg.qr(random.normal(size=(3, 3)))[0] for _ in range(4)]
    for turn in (np.eye(3), *turns, np.eye(3)):
        # Each axis is laid within 0 to 255, to be moved by one table.
        onto_axes = np.column_stack([turn / 2, 128 - turn.sum(1) * 64])
        axes, targets = cv2.transform(pixels, onto_axes), cv2.transform(palette[None], onto_axes)[0]
        now, then = (np.quantile(colours, levels, axis=0).T for colours in (axes[::9, ::9].reshape(-1, 3), targets))
        moves = np.stack([np.interp(np.arange(256), old, new - old) for old, new in zip(now, then, strict=True)], 1)
        moved = cv2.LUT(cv2.convertScaleAbs(axes), moves[None].astype(np.float32))
        pixels = pixels + cv2.transform(moved, turn.T * 2 * 0.8)
    return pixels

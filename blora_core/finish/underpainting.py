"""What the marks aim at: the content's shapes, with the style's contrast and palette."""

import cv2
import numpy as np
from numpy.random import Generator

from .filters import Pixels, bands, blurred, contrast, local_energy, moves, side_of, size_of
from .style import SAMPLES, Style

SIGMAS = (1.5, 3, 6, 12, 24)  # In pixels of a picture 640 across.
CHROMA = 0.65  # How much a difference in colour counts as one in tone.
OUTLINES = 7.0  # Their darkness, in levels.
DETAIL = 1.4
MODEL_TONES = 0.5  # The model's share in the broad lights and darks.
CONTRAST_PULL, PALETTE_PULL = 0.65, 0.62  # How far each goes towards the style's. The rest stays the model's choice.


def underpainting(
    content: Pixels, coloured: Pixels, alpha: Pixels, style: Style, scale: float, random: Generator
) -> Pixels:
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
    recoloured = _recoloured(aim, alpha, style.colours(SAMPLES, scale, random), random)
    return cv2.addWeighted(recoloured, PALETTE_PULL, aim, 1 - PALETTE_PULL, 0)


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


def _recoloured(pixels: Pixels, alpha: Pixels, palette: Pixels, random: Generator) -> Pixels:
    """With the palette's distribution of colours, by sliced optimal transport (Pitié et al., 2007)."""
    shown = alpha[::9, ::9] >= alpha[::9, ::9].max() / 2
    turns = [np.linalg.qr(random.normal(size=(3, 3)))[0] for _ in range(4)]
    for turn in (np.eye(3), *turns, np.eye(3)):
        # Each axis is laid within 0 to 255, to be moved by one table.
        onto_axes = np.column_stack([turn / 2, 128 - turn.sum(1) * 64])
        axes, targets = cv2.transform(pixels, onto_axes), cv2.transform(palette[None], onto_axes)[0]
        tables = [moves(axes[::9, ::9, axis][shown], targets[:, axis]) for axis in range(3)]
        moved = cv2.LUT(cv2.convertScaleAbs(axes), np.dstack(tables))
        pixels = pixels + cv2.transform(moved, turn.T * 2 * 0.8)
    return pixels

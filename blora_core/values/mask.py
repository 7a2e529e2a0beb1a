"""The one mask reader."""

from functools import reduce
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from ..errors import InputError
from .picture import in_srgb, read_converted

LABELS_BELOW = 100  # Of 255. A few greys that are all darker are a segmenter's numbers, and not strengths.
MOST_LABELS = 64
STRAY_SHARE = 0.1  # Less transparency than this, in a black and white picture, is no cut-out.
FAINT = 16  # Of 255. Nobody would see a restyling that is weaker.
_NOISE = 32  # Of 255. A JPEG moves flat colours by less.
_MOSTLY = 0.7  # The rest may be soft edges.


def read_mask(path: Path, least_side: int | None = None, *, own: bool = False) -> Image.Image:
    """How strongly each pixel is restyled, from 0 to 255.

    With `own`, the file is the source picture itself, so its transparency counts whatever it shows.
    """
    return read_converted(path, least_side, lambda picture: _strengths(picture, own=own))


def check_mask(path: Path, *, inverted: bool, own: bool = False) -> None:
    """Refuse a mask that leaves nothing to restyle."""
    counts = read_mask(path, own=own).histogram()
    if inverted and not any(counts[:-FAINT]):
        cure = "Do not invert it, or paint black where the style should go."
        raise InputError(f"The mask {path.name} marks the whole picture, so inverted it marks nothing. {cure}")
    if not inverted and not any(counts[FAINT:]):
        cure = "Paint white where the style should go."
        raise InputError(f"The mask {path.name} marks nothing: it is all black or transparent. {cure}")


def _strengths(picture: Image.Image, *, own: bool) -> Image.Image:
    colours = in_srgb(picture)
    if colours.mode == "RGBA" and (own or not _has_stray_alpha(colours)):
        alpha = colours.getchannel("A")
        return _labelled(np.asarray(alpha)) or alpha
    # Labels come from the file's own values, since a colour profile or a cut to 8 bits would round 1 to 0.
    below = LABELS_BELOW * (257 if picture.mode.startswith("I") else 1)
    return _labelled(_numbers(picture), below) or _coloured_parts(colours.convert("RGB")) or colours.convert("L")


def _has_stray_alpha(picture: Image.Image) -> bool:
    """Whether an alpha channel marks no shape, while the colours look like a mask."""
    alpha, brightness = picture.getchannel("A"), _brightness(picture)
    if _is_flat(alpha):
        return not _is_flat(brightness)
    if sum(alpha.histogram()[:128]) >= STRAY_SHARE * alpha.width * alpha.height:
        return False
    counts = np.array(brightness.histogram(mask=alpha.point(lambda level: 255 * (level > 127))))
    if 1 < np.count_nonzero(counts) <= MOST_LABELS and counts[0]:
        return True
    black, white = counts[:32].sum(), counts[224:].sum()
    return bool(black and white and black + white > _MOSTLY * counts.sum())


def _is_flat(channel: Image.Image) -> bool:
    return len(channel.getcolors() or ()) == 1


def _brightness(picture: Image.Image) -> Image.Image:
    """Each pixel's strongest colour channel."""
    return reduce(ImageChops.lighter, picture.convert("RGBA").split()[:3])


def _numbers(picture: Image.Image) -> np.ndarray:
    """The values that a file holds. A palette's indices count only if it gives them all one colour."""
    if picture.mode == "L" or picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    brightness = _brightness(picture)
    has_only_indices = (
        picture.mode == "P" and not _is_flat(picture) and len(picture.convert("RGBA").getcolors() or ()) == 1
    )
    return np.asarray(picture if has_only_indices else brightness)


def _labelled(numbers: np.ndarray, below: int = LABELS_BELOW) -> Image.Image | None:
    """White for each label but the lowest, if these are a segmenter's numbers. One flat grey is not, unless it is 1."""
    if not numbers.max() < below:  # Also if any is NaN.
        return None
    levels = np.unique(numbers)
    if levels.size > MOST_LABELS or (levels % 1).any() or (levels.size == 1 and levels[0] != 1):
        return None
    background = levels[0] if levels.size > 1 else 0
    return Image.fromarray((numbers > background) * np.uint8(255))


def _coloured_parts(picture: Image.Image) -> Image.Image | None:
    """White for a colour that is painted on black, or for all but the darkest colour of a map of segments."""
    colours = np.array([colour for _, colour in picture.getcolors(MOST_LABELS) or ()], np.uint8)
    if len(colours) > 1 and np.ptp(colours, axis=1).max() > _NOISE:
        darkest = colours[(colours @ (299, 587, 114)).argmin()]
        return Image.fromarray((np.asarray(picture) != darkest).any(2) * np.uint8(255))
    if (paint := _paint_on_black(picture)) is None:
        return None
    ramp = (_NOISE / 2, paint.max() - _NOISE / 2)
    return picture.getchannel(int(paint.argmax())).point(lambda level: round(np.interp(level, ramp, (0, 255))))


def _paint_on_black(picture: Image.Image) -> np.ndarray | None:
    """The one colour, not a grey, that most of what is not black has."""
    sample = np.asarray(picture.resize((512, 512), Image.Resampling.NEAREST)).reshape(-1, 3)
    lit = sample[sample.max(1) > _NOISE]
    if not 0 < len(lit) < len(sample):
        return None
    paint: np.ndarray = np.median(lit, 0)
    is_even = (np.abs(lit - paint).max(1) < _NOISE).mean() > _MOSTLY
    return paint if is_even and np.ptp(paint) > _NOISE else None

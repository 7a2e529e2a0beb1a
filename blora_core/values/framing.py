"""Sizes, crops and windows: which pixels of a picture are learned, and which are delivered."""

import math
import re
from typing import Annotated, Self

from PIL import Image
from pydantic import Field, model_validator

from ..errors import InputError
from .value import Digest, Value

Size = tuple[int, int]
Share = Annotated[float, Field(ge=0, le=1)]
WHOLE = (0.0, 0.0, 1.0, 1.0)
LEAST_BOX = 0.02
RATIOS = ("1:1", "4:5", "3:2", "16:9", "9:16")  # Those that people ask for.
LEAST_SIDE, MOST_SIDE = 32, 8192  # Of a result.
SIDE = Field(ge=LEAST_SIDE, le=MOST_SIDE)


class Crop(Value):
    """A box on a picture. Within it, a window can be zoomed in, and moved from left to right and top to bottom."""

    zoom: Annotated[float, Field(ge=1, le=4)] = 1.0
    across: Share = 0.5
    down: Share = 0.5
    box: Annotated[tuple[Share, Share, Share, Share], Field(title="crop")] = WHOLE  # Left, top, right and bottom.

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if min(self._shares) < LEAST_BOX:
            raise InputError("That crop is too small. Drag a larger box.")
        return self

    @property
    def whole(self) -> bool:
        return self.zoom == 1 and self.box == WHOLE

    @property
    def magnification(self) -> float:
        return self.zoom / min(self._shares)

    @property
    def label(self) -> str:
        left, top, right, bottom = (round(side) for side in window((100, 100), self.size_in((100, 100)), self))
        return f"crop {right - left}\N{MULTIPLICATION SIGN}{bottom - top}% at {left}, {top}"

    def size_in(self, size: Size) -> Size:
        """The size of its box on a picture of this size."""
        return max(1, round(size[0] * self._shares[0])), max(1, round(size[1] * self._shares[1]))

    @property
    def _shares(self) -> tuple[float, float]:
        return self.box[2] - self.box[0], self.box[3] - self.box[1]


class View(Value):
    """The part of an uploaded file that an adapter was learned from."""

    upload: Digest
    crop: Crop = Crop()
    shape: Size | None = None  # The aspect that it was cut to, unless it kept its own.

    @property
    def key(self) -> str:
        return f"uploads/{self.upload}"


def parse_size(text: str) -> Size:
    width, _, height = (part.strip() for part in text.lower().replace("\N{MULTIPLICATION SIGN}", "x").partition("x"))
    if not (width.isdecimal() and height.isdecimal()):
        raise InputError(f"size: {text!r:.40} is not a width and a height, like 1024x768")
    return int(width), int(height)


def parse_ratio(text: str) -> Size:
    found = re.fullmatch(r" *(\d{1,4}(?:[.,]\d{1,3})?) *: *(\d{1,4}(?:[.,]\d{1,3})?) *", text)
    width, height = (round(float(side.replace(",", ".")) * 1000) for side in (found.groups() if found else "00"))
    if not (width and height):
        raise InputError(f"size: {text!r:.40} is not a ratio, like 16:9")
    return width // math.gcd(width, height), height // math.gcd(width, height)


def training_size(size: Size, side: int) -> Size:
    """About `side` squared pixels with the aspect kept up to 2:1, in steps of 64 at SDXL's 1024."""
    stretch, step = math.sqrt(min(max(size[0] / size[1], 0.5), 2)), max(8, side // 128 * 8)
    return round(side * stretch / step) * step, round(side / stretch / step) * step


def window(size: Size, shape: Size, crop: Crop) -> tuple[float, float, float, float]:
    """The box with the aspect of `shape` that a crop takes from a picture of this size."""
    room = crop.size_in(size)
    scale = min(room[0] / shape[0], room[1] / shape[1]) / crop.zoom
    width, height = min(shape[0] * scale, room[0]), min(shape[1] * scale, room[1])
    left = min(size[0] * crop.box[0], size[0] - room[0]) + (room[0] - width) * crop.across
    top = min(size[1] * crop.box[1], size[1] - room[1]) + (room[1] - height) * crop.down
    return left, top, left + width, top + height


def framed(picture: Image.Image, size: Size, crop: Crop, *, squeeze: bool = False) -> Image.Image:
    """The crop's window, cut or squeezed to `size`. It is resampled once and bilinearly, as in the official script."""
    box = window(picture.size, crop.size_in(picture.size) if squeeze else size, crop)
    return picture.resize(size, Image.Resampling.BILINEAR, box=box)


def viewed(picture: Image.Image, view: View) -> Image.Image:
    left, top, right, bottom = window(picture.size, view.shape or view.crop.size_in(picture.size), view.crop)
    return picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))


def fitted(picture: Image.Image, shape: Size, crop: Crop, size: Size | None = None) -> Image.Image:
    """Cut to a shape on whole pixels, and resized to it or to `size`."""
    left, top, right, bottom = window(picture.size, shape, crop)
    width, height = max(round(right - left), 1), max(round(bottom - top), 1)
    left, top = min(round(left), picture.width - width), min(round(top), picture.height - height)
    return picture.resize(size or shape, Image.Resampling.LANCZOS, (left, top, left + width, top + height))


def scaled(size: Size, side: float) -> Size:
    """The same aspect with `side` squared pixels."""
    scale = side / math.sqrt(size[0] * size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Shape(Value):
    """What is asked of a result's size. What is left open follows the content."""

    size: Size | None = None
    ratio: Size | None = None
    width: Annotated[int | None, SIDE] = None

    @classmethod
    def typed(cls, size: str | None, width: object = None) -> Self:
        """From a size such as 1200x800 or a ratio such as 16:9, and a width."""
        size = (size or "").strip()
        if size and ":" not in size and width:
            raise InputError("Give a width only with a ratio, such as 16:9. A size has its own.")
        chosen = {"ratio": parse_ratio(size)} if ":" in size else {"size": parse_size(size) if size else None}
        return cls.model_validate(chosen | {"width": width or None})

    @property
    def given(self) -> bool:
        return bool(self.size or self.ratio or self.width)

    def of(self, original: Size, side: int) -> Size:
        """Without a width, it has about `side` squared pixels."""
        aspect = self.ratio or original
        if self.width:
            return self.width, round(self.width * aspect[1] / aspect[0])
        return self.size or bounded_size(aspect, side)


def bounded_size(shape: Size, side: int, longest: int = MOST_SIDE, step: int = 1) -> Size:
    """About `side` squared pixels in this aspect, as far as the limits on a side allow."""
    size = scaled(shape, side)
    shrink = min(1, longest / max(size)) / step
    return max(round(size[0] * shrink) * step, LEAST_SIDE), max(round(size[1] * shrink) * step, LEAST_SIDE)

"""The one picture reader, and the framing that decides which pixels are learned."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo
from pydantic import Field, model_validator

from ..errors import InputError, one_line
from .value import Digest, Value

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
Size = tuple[int, int]
# However many people upload at once, the process decodes one large picture and two smaller ones at a time.
_large_decoder, _decoders = threading.BoundedSemaphore(1), threading.BoundedSemaphore(2)

pi_heif.register_heif_opener()
# The allocator gives blocks this large straight back. Smaller ones it keeps for each thread that has ever decoded.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `read_picture` refuses instead.


def read_picture(path: str | PathLike[str], least_side: int | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, in sRGB, on white, at its own size.

    With `least_side`, it is reduced by a whole factor that keeps both sides as long as that: a JPEG as it is decoded.
    """
    with _opened(path) as picture:
        if least_side:
            picture.draft(None, (least_side, least_side))
        with _turn_to_decode(picture):
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            flat = _flattened(picture)
            picture.close()  # Its memory must be free before the next one's turn.
            factor = min(flat.size) // least_side if least_side else 1
            return flat.reduce(factor) if factor > 1 else flat


def pixel_count(path: Path) -> int:
    """From the file's header."""
    with _opened(path) as picture:
        return picture.width * picture.height


def picture_size(path: Path) -> Size:
    """The size that `read_picture` gives. Only a PNG is decoded for it, since its EXIF can follow its pixels."""
    with _opened(path) as picture, _turn_to_decode(picture) if picture.format == "PNG" else nullcontext():
        # Pillow gives a TIFF's size as upright already.
        on_its_side = picture.format != "TIFF" and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (picture.height, picture.width) if on_its_side else picture.size


def _turn_to_decode(picture: Image.Image) -> threading.BoundedSemaphore:
    return _large_decoder if picture.width * picture.height > LARGE_PIXELS else _decoders


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[Image.Image]:
    name = Path(path).name
    try:
        if Path(path).stat().st_size == 0:
            raise InputError(f"{name} is empty (0 bytes).")
        with Image.open(path, formats=_formats()) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a picture in a supported format, or its start is damaged.") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}.") from None
    except Exception as error:  # Decoders raise a dozen types for a broken file.
        raise InputError(f"{name} is damaged or incomplete: {one_line(error)}") from None


def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name != "EPS"]  # Pillow would hand an EPS, a program, to Ghostscript.


def _flattened(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    picture = _eight_bit(picture)
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    colours = _srgb(picture, profile)
    if alpha:
        colours = Image.composite(colours, Image.new("RGB", colours.size, "white"), alpha)
    colours.info = {}
    return colours


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white instead of scaling them."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    white = 65535 if picture.mode != "F" else 1 if values.max() < 2 else 255
    if "transparency" in picture.info:
        values = np.where(values == picture.info["transparency"], white, values)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if picture.mode not in ("RGB", "CMYK", "L", "LAB"):
        picture = picture.convert("LA" if picture.mode in ("1", "LA") else "RGBA")
        picture = picture.convert(picture.mode[:-1])
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
        except ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is broken or meant for another colour space.
    return picture.convert("RGB")


Share = Annotated[float, Field(ge=0, le=1)]
WHOLE = (0.0, 0.0, 1.0, 1.0)
LEAST_BOX = 0.02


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


def scaled(size: Size, side: float) -> Size:
    """The same aspect with `side` squared pixels."""
    scale = side / math.sqrt(size[0] * size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    """The bytes of a PNG or JPEG file."""
    file = io.BytesIO()
    picture.save(file, kind, **{"compress_level": 1, "quality": 88, **options})
    return file.getvalue()


def noted_png(picture: Image.Image, keyword: str, note: str) -> bytes:
    info = PngInfo()
    info.add_itxt(keyword, note)
    return encoded(picture, "PNG", pnginfo=info)

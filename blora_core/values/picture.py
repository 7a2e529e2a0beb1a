"""The one picture reader, and the framing that decides which pixels are learned."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo
from pydantic import Field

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


class Crop(Value):
    """A window on a picture: how far it is zoomed in, and where it sits from left to right and top to bottom."""

    zoom: Annotated[float, Field(ge=1, le=4)] = 1.0
    across: Annotated[float, Field(ge=0, le=1)] = 0.5
    down: Annotated[float, Field(ge=0, le=1)] = 0.5


CENTRE = Crop(zoom=1.5)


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


def training_size(size: Size, side: int) -> Size:
    """About `side` squared pixels with the aspect kept up to 2:1, in steps of 64 at SDXL's 1024."""
    stretch, step = math.sqrt(min(max(size[0] / size[1], 0.5), 2)), max(8, side // 128 * 8)
    return round(side * stretch / step) * step, round(side / stretch / step) * step


def window(size: Size, shape: Size, crop: Crop) -> tuple[float, float, float, float]:
    """The box with the aspect of `shape` that a crop takes from a picture of this size."""
    scale = min(size[0] / shape[0], size[1] / shape[1]) / crop.zoom
    width, height = min(shape[0] * scale, size[0]), min(shape[1] * scale, size[1])
    left, top = (size[0] - width) * crop.across, (size[1] - height) * crop.down
    return left, top, left + width, top + height


def framed(picture: Image.Image, size: Size, crop: Crop, *, squeeze: bool = False) -> Image.Image:
    """The crop's window, cut or squeezed to `size`. It is resampled once and bilinearly, as in the official script."""
    box = window(picture.size, picture.size if squeeze else size, crop)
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

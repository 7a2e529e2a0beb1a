"""The one picture reader."""

import io
import mmap
import os
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageFilter, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from ..errors import InputError, one_line
from .framing import Size, scaled
from .svg.reader import is_svg, page_count, rendered

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SRGB = _profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + _profile[36:]  # With a date that stays the same.
Conversion = Callable[[Image.Image], Image.Image]

pi_heif.register_heif_opener()
# The allocator gives blocks this large straight back. Smaller ones it keeps for each thread that has ever decoded.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `read_picture` refuses instead.


def read_picture(path: str | PathLike[str], least_side: int | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, in sRGB, on white unless that would hide it, at its own size.

    With `least_side`, it is reduced by a whole factor that keeps both sides as long as that: a JPEG as it is decoded.
    """
    return read_converted(path, least_side, in_srgb, flattened)


def read_cutout(path: Path, least_side: int | None = None) -> Image.Image:
    """As `read_picture`, but in RGBA if any of it is transparent."""
    return read_converted(path, least_side, in_srgb)


def is_cutout(path: Path) -> bool:
    with opened(path) as picture:
        possible = picture.has_transparency_data
    return possible and read_cutout(path, 256).mode == "RGBA"


def flattened(picture: Image.Image) -> Image.Image:
    if picture.mode != "RGBA":
        return picture
    flat = Image.new("RGB", picture.size, _backdrop(picture))
    flat.paste(picture, mask=picture)
    return flat


def read_converted(
    path: str | PathLike[str], least_side: int | None, convert: Conversion, then: Conversion = lambda picture: picture
) -> Image.Image:
    """A file's upright picture after `convert`, which makes a new one from the file's own values, and after `then`."""
    with opened(path) as picture:
        if least_side:
            picture.draft(None, (least_side, least_side))
        with turn_to_decode(picture):
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            plain = convert(picture)
            picture.close()  # Its memory must be free before the next one's turn.
            plain = then(plain)
            factor = min(plain.size) // least_side if least_side else 1
            return plain.reduce(factor) if factor > 1 else plain


def _backdrop(cutout: Image.Image) -> str:
    """Grey where much of the outline is white, as a logo's for dark pages is. It shows black lettering too."""
    small = cutout.resize(scaled(cutout.size, 400), Image.Resampling.NEAREST)
    solid = small.getchannel("A").point(lambda level: 255 * (level > 127))
    outline = np.asarray(solid) > np.asarray(solid.filter(ImageFilter.MinFilter(3)))
    white = np.asarray(small)[outline][:, :3].min(1) > 235
    return "#707070" if white.size and white.mean() > 0.3 else "white"


def pixel_count(path: Path) -> int:
    """From the file's header."""
    with opened(path) as picture:
        return picture.width * picture.height


def frame_count(path: Path) -> int:
    """How many frames or pages a file has, from its headers. Previews, layers and an icon's sizes do not count."""
    with opened(path) as picture:
        if is_svg(path):
            return page_count(path)
        if picture.format in ("MPO", "PSD"):
            return 1
        if picture.format == "TIFF":
            return max(sum(map(_is_page, _tiff_directories(path))), 1)
        if picture.format == "HEIF" and (samples := _track_length(path)):
            return samples
        stand_in = bool(picture.info.get("default_image"))  # What viewers show that cannot play an animated PNG.
        return int(max(getattr(picture, "n_frames", 1) - stand_in, 1))


def _tiff_directories(path: Path) -> Iterator[ImageFileDirectory_v2]:
    """A TIFF's chain of headers. Pillow's `seek` would fail at one whose pixels it cannot read, such as a mask's."""
    with path.open("rb") as file:
        header = file.read(16)
        directory = ImageFileDirectory_v2(header if header[2] == 43 else header[:8])
        seen = {0}
        while directory.next not in seen and directory.next < path.stat().st_size:
            seen.add(file.seek(directory.next))
            directory.load(file)
            yield directory


def _is_page(directory: ImageFileDirectory_v2) -> bool:
    reduced_or_mask = 0b101
    return not directory.get(ExifTags.Base.NewSubfileType, 0) & reduced_or_mask


def _track_length(path: Path) -> int:
    """The frames of a HEIC sequence, from its table of samples. libheif counts only the stills beside them."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        table = data.find(b"stsz") if b"msf1" in data[: int.from_bytes(data[:4])] else -1
        return int.from_bytes(data[table + 12 : table + 16]) if table > 0 else 0


def picture_size(path: Path) -> Size:
    """The size that `read_picture` gives. Only a PNG is decoded for it, since its EXIF can follow its pixels."""
    with opened(path) as picture, turn_to_decode(picture) if picture.format == "PNG" else nullcontext():
        # Pillow gives a TIFF's size as upright already.
        on_its_side = picture.format != "TIFF" and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (picture.height, picture.width) if on_its_side else picture.size


def turn_to_decode(picture: Image.Image, cost: int = 1) -> threading.BoundedSemaphore:
    """`cost` is how many times the memory of decoding it the work takes."""
    return _decoders(os.getpid())[cost * picture.width * picture.height > LARGE_PIXELS]


@cache
def _decoders(_process: int) -> tuple[threading.BoundedSemaphore, threading.BoundedSemaphore]:
    """However many people upload at once, a process decodes two small pictures and one large one at a time.

    A fork has its own, since the threads that held its parent's are not there to give them back.
    """
    return threading.BoundedSemaphore(2), threading.BoundedSemaphore(1)


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[Image.Image]:
    """A file with only its header read. Whatever goes wrong with it in the block is named."""
    name = Path(path).name
    try:
        if Path(path).stat().st_size == 0:
            raise InputError(f"{name} is empty (0 bytes).")
        with Image.open(
            io.BytesIO(rendered(Path(path))) if is_svg(Path(path)) else path, formats=readable_formats()
        ) as picture:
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


def readable_formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name != "EPS"]  # Pillow would hand an EPS, a program, to Ghostscript.


def in_srgb(picture: Image.Image) -> Image.Image:
    """A decoded picture in 8-bit sRGB, with an alpha channel only if any of it is transparent."""
    profile = picture.info.get("icc_profile")
    picture = _eight_bit(picture)
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    colours = _srgb(picture, profile)
    if alpha and alpha.getextrema()[0] != 255:
        colours.putalpha(alpha)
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
    if profile and profile != SRGB:
        try:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
        except ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is broken or meant for another colour space.
    return picture.convert("RGB")


def encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    """The bytes of a file in one of Pillow's formats."""
    file = io.BytesIO()
    picture.save(file, kind, **{"PNG": {"compress_level": 1}, "JPEG": {"quality": 88}}.get(kind, {}) | options)
    return file.getvalue()

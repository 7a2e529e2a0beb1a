"""The files that results leave in."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .credits import Credits, credits_of
from .picture import SRGB, encoded, flattened, opened, turn_to_decode

FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    "png": ("PNG", {}),
    "jpg": ("JPEG", {"quality": 95, "subsampling": 0}),
    "webp": ("WEBP", {"quality": 95, "method": 2}),
    "tif": ("TIFF", {"compression": "tiff_lzw"}),
}
ENCODING_COST = 4  # WebP's encoder takes this many times the memory of decoding.


def noted_png(picture: Image.Image, notes: Mapping[str, str], credits: Credits | None = None) -> bytes:
    info = PngInfo()
    rights = {"Copyright": credits.copyright, "Author": credits.artist} if credits else {}
    for keyword, note in {**notes, **rights}.items():
        if note:
            info.add_itxt(keyword, note)
    return encoded(picture, "PNG", pnginfo=info, icc_profile=SRGB, **credits.save_options() if credits else {})


def in_format(png: Path, suffix: str) -> bytes:
    """A result in one of `FORMATS`. Only a PNG holds its recipe, and only a JPEG loses its transparency."""
    kind, options = FORMATS[suffix]
    if kind == "PNG":
        return png.read_bytes()
    with opened(png) as picture, turn_to_decode(picture, ENCODING_COST), closing(picture):
        options = options | credits_of(picture).save_options()
        return encoded(flattened(picture) if kind == "JPEG" else picture, kind, icc_profile=SRGB, **options)

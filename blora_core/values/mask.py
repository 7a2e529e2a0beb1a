"""The one mask reader."""

from pathlib import Path

from PIL import Image

from .picture import read_cutout


def read_mask(path: Path, least_side: int | None = None) -> Image.Image:
    picture = read_cutout(path, least_side)
    return picture.getchannel("A") if picture.mode == "RGBA" else picture.convert("L")

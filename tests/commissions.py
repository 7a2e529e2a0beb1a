"""The files of five ordinary commissions, and what their results must be."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from .support import BOAT, CAT, COFFEE, EMBER, FOREST, NIGHT, SCREAM, STARRY, TABBY, TEAPOT

MOODBOARD = (STARRY, SCREAM, NIGHT, EMBER, FOREST)
ICONS = ("circle", "square", "triangle", "ring", "cross", "star")


def shoot(folder, count=12):
    """Photos, of which two share a stem, with the litter of a real folder."""
    folder.mkdir()
    for number in range(count):
        photo = Image.open((TABBY, COFFEE, CAT, BOAT, TEAPOT)[number % 5]).rotate(number, Image.Resampling.BICUBIC)
        photo.save(folder / ("IMG 1.png" if number == 0 else f"IMG {number}.jpg"))
    (folder / ".DS_Store").write_bytes(b"\0Bud1")
    return folder


def logo(path):
    """White lettering and a ring, on transparency."""
    shape = Image.new("L", (900, 600))
    ImageDraw.Draw(shape).ellipse((60, 150, 360, 450), outline=255, width=50)
    ImageDraw.Draw(shape).text((400, 200), "Ark", 255, ImageFont.load_default(220), stroke_width=6)
    Image.merge("RGBA", [Image.new("L", shape.size, 255)] * 3 + [shape]).save(path)
    return path


def background_of(photo, path):
    mask = Image.new("L", Image.open(photo).size, 255)
    ImageDraw.Draw(mask).ellipse([round(side * share) for share in (0.2, 0.8) for side in mask.size], 0)
    mask.save(path)
    return path


def assert_is_the_logo_restyled(result, original):
    result, original = Image.open(result), Image.open(original)
    assert (result.mode, result.size) == ("RGBA", original.size)
    assert result.getchannel("A").tobytes() == original.getchannel("A").tobytes()
    assert np.asarray(result)[np.asarray(original)[..., 3] == 255][:, :3].std(0).min() > 5


def assert_only_the_mask_is_restyled(result, photo, mask):
    gaps = np.abs(np.asarray(Image.open(result), int) - np.asarray(Image.open(photo))).max(2)
    kept = np.asarray(ImageOps.invert(Image.open(mask))) == 255
    assert gaps[kept].max() == 0
    assert gaps[~kept].mean() > 20

"""A study as one labelled picture."""

import os
import unicodedata
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..errors import InputError
from ..installation import bundled
from ..store.library import THUMBNAIL
from ..store.study import Heading, Study
from ..studio import Studio
from ..values.picture import encoded, read_picture

GAP, LINE, LABEL_LINES = 8, 20, 3
PAPER, INK, EMPTY = "#ffffff", "#1c1917", "#f0eeeb"
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def sheet_png(studio: Studio, study: Study) -> bytes:
    """References and labels along the top and the side. A cell that is not drawn yet stays grey."""
    library = studio.library
    largest = max(max(output.recipe.result_size) for output in study.outputs)
    side = min(max(largest, 192), 512 if len(study.outputs) <= 36 else 256)
    labels = {heading: _wrapped(heading.label, side, LABEL_LINES) for heading in study.rows + study.columns}
    pitch, label = side + GAP, max(map(len, labels.values())) * LINE + GAP
    top = 2 * LINE + label + (pitch if any(column.picture for column in study.columns) else 0)
    row_pitch = pitch + (label if any(row.picture for row in study.rows) else 0)
    sheet = Image.new("RGB", (GAP + pitch * (len(study.columns) + 1), top + row_pitch * len(study.rows)), PAPER)
    places: dict[tuple[int, int], str] = {}

    def tile(key: str) -> Image.Image:
        try:
            picture = (
                read_picture(library.thumbnail(key)) if side <= THUMBNAIL < largest else library.picture(key, side)
            )
        except InputError:
            return Image.new("RGB", (side, side), EMPTY)
        return ImageOps.pad(picture, (side, side), color=PAPER)

    def head(heading: Heading, x: int, y: int) -> None:
        if heading.picture:
            places[x, y] = heading.picture
        _write(sheet, labels[heading], x, y + (pitch if heading.picture else 0))

    _write(sheet, _wrapped(study.title, sheet.width - 2 * GAP, 1), GAP, GAP)
    for number, column in enumerate(study.columns, 1):
        head(column, GAP + number * pitch, 2 * LINE)
    for number, (row, outputs) in enumerate(zip(study.rows, study.table, strict=True)):
        y = top + number * row_pitch
        head(row, GAP, y)
        places |= {(GAP + place * pitch, y): output.key for place, output in enumerate(outputs, 1) if output}
    with ThreadPoolExecutor(os.cpu_count()) as threads:  # Pillow decodes without the GIL.
        for corner, picture in zip(places, threads.map(tile, places.values()), strict=True):
            sheet.paste(picture, corner)
    return encoded(sheet, "PNG")


def _write(sheet: Image.Image, lines: list[str], x: int, y: int) -> None:
    for number, line in enumerate(lines):
        ImageDraw.Draw(sheet).text((x, y + number * LINE), line, INK, _font_for("".join(lines)))


def _wrapped(text: str, width: int, most: int) -> list[str]:
    text = unicodedata.normalize("NFC", " ".join(text.split()))  # macOS stores names with their accents apart.
    font, lines = _font_for(text), list[str]()
    while text and len(lines) < most:
        fitting = bisect(range(1, len(text) + 1), width, key=lambda count: round(font.getlength(text[:count])))
        if fitting < len(text) and len(lines) == most - 1:
            text = text[: fitting - 3] + "..."
        elif fitting < len(text) and " " in text[:fitting]:
            fitting = text.rindex(" ", 0, fitting) + 1
        lines.append(text[:fitting])
        text = text[fitting:]
    return lines


def _font_for(text: str) -> Font:
    return _font(plain=all(letter.isascii() or letter in "·“”" for letter in text))


@cache
def _font(*, plain: bool) -> Font:
    """Pillow's own font has little but ASCII. Unifont is coarse, but it has every living script."""
    return ImageFont.load_default(16) if plain else ImageFont.truetype(bundled("assets") / "fonts" / "unifont.otf", 16)

"""What passes from a source's metadata to its results: its resolution and its rights. Nothing else does."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Any, cast
from xml.etree import ElementTree

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin, PngImagePlugin
from pydantic import Field

from ..errors import InputError
from .picture import opened
from .value import Text, Value

SOFTWARE = "B-LoRA Studio"
_Tag = ExifTags.Base


class Credits(Value):
    dpi: Annotated[float | None, Field(ge=10, le=20_000)] = None
    copyright: Text = ""
    artist: Text = ""

    def as_exif(self) -> Image.Exif:
        """With our name as the software, by which a result is known in any format."""
        exif = Image.Exif()
        exif[_Tag.Software] = SOFTWARE
        for tag, text in ((_Tag.Copyright, self.copyright), (_Tag.Artist, self.artist)):
            if text:
                exif[tag] = text.encode()  # Pillow would make a question mark of each sign beyond ASCII.
        if self.dpi:
            exif.update({_Tag.XResolution: self.dpi, _Tag.YResolution: self.dpi, _Tag.ResolutionUnit: 2})
        return exif

    def save_options(self) -> dict[str, Any]:
        """For Pillow's writer of any format."""
        return {"exif": self.as_exif()} | ({"dpi": (self.dpi, self.dpi)} if self.dpi else {})


def read_credits(path: Path) -> Credits:
    with opened(path) as picture:
        if isinstance(picture, PngImagePlugin.PngImageFile) and picture.fp:
            picture.info = {"exif": None, **picture.info, **_png_metadata(picture.fp)}  # Or EXIF is sought by decoding.
        return credits_of(picture)


def _png_metadata(file: IO[bytes]) -> dict[Any, Any]:
    """Wherever it lies. Pillow finds what follows the pixels only by decoding them."""
    chunks = PngImagePlugin.PngStream(file)
    file.seek(8)
    with suppress(Exception):  # What was read before any damage stands.
        while (chunk := chunks.read())[0] != b"IEND":
            kind, start, length = chunk
            if kind in (b"tEXt", b"zTXt", b"iTXt", b"eXIf"):
                chunks.call(*chunk)
            file.seek(start + length + 4)
    return chunks.im_info


def credits_of(picture: Image.Image) -> Credits:
    """From wherever editors put them: XMP, EXIF, a PNG's texts or IPTC. Damaged metadata counts as none."""
    with suppress(Exception):  # Its parsers raise a dozen types.
        exif, info = picture.getexif(), picture.info
        rights = (_in_xmp(picture, "rights"), exif.get(_Tag.Copyright), info.get("Copyright"), _in_iptc(picture, 116))
        artists = (_in_xmp(picture, "creator"), exif.get(_Tag.Artist), info.get("Author"), _in_iptc(picture, 80))
        return Credits(dpi=_dpi(picture), copyright=_first_text(rights), artist=_first_text(artists))
    return Credits()


def is_result(path: Path) -> bool:
    """Whether the studio made this file."""
    with suppress(InputError), opened(path) as picture:
        exif = picture.getexif() if picture.format != "PNG" else {}  # A PNG would be decoded for it.
        return "blora" in picture.info or exif.get(_Tag.Software) == SOFTWARE
    return False


def _dpi(picture: Image.Image) -> float | None:
    exif = picture.getexif()
    per_unit = float(exif.get(_Tag.XResolution, 0)) * (2.54 if exif.get(_Tag.ResolutionUnit) == 3 else 1)
    dpi = float(picture.info.get("dpi", [per_unit])[0])
    return round(dpi, 1) if 10 <= dpi <= 20_000 else None  # A PNG counts whole dots a metre, so 300 is 299.9994.


def _in_xmp(picture: Image.Image, name: str) -> str:
    with suppress(ElementTree.ParseError):
        packet = picture.info.get("xmp", b"")
        root = ElementTree.fromstring(packet.rstrip(b"\0") if isinstance(packet, bytes) else packet)
        return root.findtext(f".//{{http://purl.org/dc/elements/1.1/}}{name}//{{*}}li", "")
    return ""


def _in_iptc(picture: Image.Image, number: int) -> object:
    with suppress(SyntaxError, OSError, TypeError):
        records = IptcImagePlugin.getiptcinfo(cast(ImageFile.ImageFile, picture)) or {}
        found = records.get((2, number))
        return found[0] if isinstance(found, list) else found
    return None


def _first_text(candidates: Iterable[object]) -> str:
    """Pillow reads EXIF as Latin-1, though most editors write UTF-8 there."""
    text = next((text for text in candidates if isinstance(text, str | bytes) and text.strip()), "")
    with suppress(UnicodeError):
        text = (text.encode("latin-1") if isinstance(text, str) else text).decode()
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    return " ".join(text.replace("\0", " ").split())[:2000]

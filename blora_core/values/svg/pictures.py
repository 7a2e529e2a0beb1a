"""The pictures that an SVG embeds, in a form that resvg draws as the picture reader would."""

import base64
import io
from urllib.parse import unquote_to_bytes

from PIL import ExifTags, Image, ImageCms, ImageOps

from ...errors import InputError
from ..picture import MAX_PIXELS, encoded, in_srgb, readable_formats
from .refusals import linked

_DAMAGED = "embeds a picture that is damaged, or in a format that does not open. Embed it as a PNG or a JPEG."
_NATIVE = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}


def embedded_bytes(link: str) -> bytes:
    """What a `data:` link holds. The type that it states is not trusted."""
    header, _, content = link.partition(",")
    if not header.lower().startswith("data:"):
        raise linked("a picture", link)
    data = unquote_to_bytes(content)
    try:
        return base64.b64decode(data + b"==") if header.lower().rstrip().endswith("base64") else data
    except ValueError:
        raise InputError(_DAMAGED) from None


def data_link(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def raster_link(data: bytes) -> str:
    """A link to these pixels. resvg knows four formats, and no colour profiles, CMYK or EXIF orientation."""
    try:
        with Image.open(io.BytesIO(data), formats=readable_formats()) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            picture.load()
            if picture.format in _NATIVE and _is_plain(picture):
                return data_link(_NATIVE[picture.format], data)
            return data_link("image/png", encoded(in_srgb(ImageOps.exif_transpose(picture)), "PNG"))
    except Image.DecompressionBombError:
        limit = f"the limit is {MAX_PIXELS // 10**6} megapixels"
        raise InputError(f"embeds a picture that is too large: {limit}. Embed a smaller one.") from None
    except Exception:  # Decoders raise a dozen types for a broken file.
        raise InputError(_DAMAGED) from None


def _is_plain(picture: Image.Image) -> bool:
    upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
    return upright and picture.mode != "CMYK" and _is_srgb(picture.info.get("icc_profile"))


def _is_srgb(profile: bytes | None) -> bool:
    try:
        return not profile or "sRGB" in ImageCms.getProfileDescription(io.BytesIO(profile))
    except ImageCms.PyCMSError:
        return True  # Viewers ignore a broken profile.

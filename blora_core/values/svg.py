"""SVG drawings as pixels, by resvg."""

import re
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import resvg_py

from ..errors import InputError

SIDE = 4096  # The longer one.
MAX_BYTES = 20 * 2**20
_EMBEDDED = re.compile(r"data:image/[\w+.-]+;base64,[\w\s+/=]*$|#[^/\\]*$")


def is_svg(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"")
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<") and b"svg" in start and b"<html" not in start


def rendered(path: Path) -> bytes:
    """As a PNG."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is too large: the limit for an SVG is {MAX_BYTES // 2**20} MB.")
    return _rendered(path.read_bytes())


@lru_cache(maxsize=2)
def _rendered(drawing: bytes) -> bytes:
    root = ElementTree.fromstring(drawing)
    # resvg would draw it in whichever font this machine has, or silently leave it out.
    if any("".join(text.itertext()).strip() for text in root.iterfind(".//{*}text")):
        raise InputError("This SVG has live text, which needs its fonts. Convert the text to outlines, or save a PNG.")
    for element in root.iter():  # resvg has no network, but would read any picture on this disk that a link names.
        for name, link in list(element.attrib.items()):
            if name.endswith("href") and not _EMBEDDED.match(link):
                del element.attrib[name]
    text = ElementTree.tostring(root, encoding="unicode")
    return bytes(resvg_py.svg_to_bytes(svg_string=text, width=SIDE, height=SIDE, dpi=96))

"""An SVG file's XML as a tree."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...errors import InputError
from .refusals import DAMAGED

SVG = "{http://www.w3.org/2000/svg}"
MAX_DEPTH = 1000  # resvg's own limit is 1024.
_EMBEDDED = re.compile(r"data:image/[\w+.-]+;base64,[\w\s+/=]*$|#[^/\\]*$")


def parsed(drawing: bytes) -> Element:
    try:
        root = ElementTree.fromstring(_decoded(drawing))
    except (ElementTree.ParseError, ValueError, LookupError):
        raise InputError(DAMAGED) from None
    if root.tag == "svg":  # Without a namespace, as it is copied out of a web page.
        for element in root.iter():
            element.tag = element.tag if element.tag.startswith("{") else SVG + element.tag
    if name_of(root) != "svg":
        raise InputError("is not a picture in a supported format.")
    _check_depth(root)
    return root


def name_of(element: Element) -> str:
    """An element's name, or nothing if it is not one of SVG's."""
    return element.tag.removeprefix(SVG) if element.tag.startswith(SVG) else ""


def unlinked(root: Element) -> Element:
    """The same tree without its links: resvg would read any picture on this disk that one names."""
    for element in root.iter():
        for name, link in list(element.items()):
            if name.endswith("href") and not _EMBEDDED.match(link):
                del element.attrib[name]
    return root


def _decoded(drawing: bytes) -> str | bytes:
    """The text in its declared encoding, since expat knows none such as Shift JIS."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", drawing)
    if declared and not declared[1].lower().startswith(b"utf"):
        return drawing.decode(declared[1].decode()).lstrip()
    return drawing.lstrip()


def _check_depth(root: Element) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"has groups nested more than {MAX_DEPTH} deep. Ungroup them, or save a PNG.")

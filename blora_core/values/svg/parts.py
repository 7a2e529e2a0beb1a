"""The parts of an SVG that a browser draws and resvg does not. Each is refused by name."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, tostring

from ...errors import InputError
from .document import name_of
from .refusals import ANIMATED, LIVE_TEXT, UndrawableError, linked, unsupported

XHTML = "http://www.w3.org/1999/xhtml"
HREFS = ("href", "{http://www.w3.org/1999/xlink}href")
SHAPES = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon"}
FOREIGN = {"text", "flowRoot", "textArea", "foreignObject"}  # Harmless only while they are empty.
_ANIMATIONS = {"animate", "animateColor", "animateMotion", "animateTransform", "set"}
_UNKNOWN_PAINTS = {
    **dict.fromkeys(("meshgradient", "meshGradient", "mesh"), "a mesh gradient"),
    **dict.fromkeys(("solidColor", "solidcolor"), "a solid colour swatch"),
    "hatch": "a hatch fill",
}
_WEB_CONTENT = {"conic-gradient": "an angular gradient", "backdrop-filter": "a background blur"}  # As Figma exports.
_BLEND_MODES = re.compile(
    r"|inherit|normal|multiply|screen|overlay|darken|lighten|color-(dodge|burn)|(hard|soft)-light"
    r"|difference|exclusion|hue|saturation|color|luminosity"
)


def href_of(element: Element) -> str:
    return next((link.strip() for name in HREFS if (link := element.get(name))), "")


def check_style_links(drawing: bytes, root: Element) -> None:
    if sheet := re.search(rb"""<\?xml-stylesheet[^>]*href=["']([^#"'][^"']*)""", drawing):
        raise linked("a style sheet", sheet[1].decode(errors="replace"))
    for link in root.iterfind(f".//{{{XHTML}}}link[@rel='stylesheet']"):
        raise linked("a style sheet", href_of(link))


def check_still(root: Element) -> None:
    """Refuse scripts and animations. Wherever they stand, they can change any part."""
    for element in root.iter():
        if name_of(element) in _ANIMATIONS:
            raise InputError(ANIMATED)
        is_script = element.tag.endswith("}script") and ((element.text or "").strip() or href_of(element))
        # Inkscape adds a script that draws meshes and hatches. Those are refused under their own names.
        if (is_script and not element.get("id", "").endswith("_polyfill")) or element.get("onload"):
            raise UndrawableError("a script", "Export it without interactivity")


def check_part(element: Element, style: Mapping[str, str]) -> None:
    """Refuse a part that is drawn. Its `style` has the stroke and dashes that it inherits."""
    name = name_of(element)
    if name in _UNKNOWN_PAINTS:
        raise UndrawableError(_UNKNOWN_PAINTS[name])
    if name in FOREIGN:
        _check_empty(element)
    if name in SHAPES and style.get("stroke", "none") != "none":
        _check_stroke(element, style)
    if not _BLEND_MODES.fullmatch(mode := style.get("mix-blend-mode", "")):
        raise UndrawableError(f"the blend mode {mode}", "Choose another")
    if name.endswith("Gradient") and style.get("color-interpolation") == "linearRGB":
        raise UndrawableError("a gradient that blends in linear light")
    turns = re.search("rotate|scale|matrix|skew", style.get("transform") or element.get("transform", ""))
    if turns and style.get("transform-box", "") not in ("", "view-box"):
        raise unsupported("transform-box", style["transform-box"])


def _check_empty(element: Element) -> None:
    if _has_words(element):
        raise InputError(LIVE_TEXT)
    if any(child.tag.startswith(f"{{{XHTML}}}") or name_of(child) == "svg" for child in element):
        content = tostring(element, encoding="unicode")
        raise UndrawableError(next((part for sign, part in _WEB_CONTENT.items() if sign in content), "web content"))


def _has_words(element: Element) -> bool:
    if element.tag.endswith(("}title", "}desc", "}metadata", "}style")):
        return False
    own = [element.text, *(child.tail for child in element)]
    return name_of(element) == "tref" or any(text and text.strip() for text in own) or any(map(_has_words, element))


def _check_stroke(shape: Element, style: Mapping[str, str]) -> None:
    cure = "Convert the stroke to outlines"
    if style.get("vector-effect") == "non-scaling-stroke" and style.get("stroke-width") not in ("0", "0px"):
        raise UndrawableError("a hairline or a stroke that does not scale", cure)
    if shape.get("pathLength") and re.search("[1-9]", style.get("stroke-dasharray", "")):
        raise UndrawableError("dashes that are measured in shares of their path", cure)

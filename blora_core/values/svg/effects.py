"""The size at which an SVG's filters can be afforded. It follows from the file alone, so its pixels repeat."""

import re
from collections.abc import Callable
from copy import deepcopy
from xml.etree.ElementTree import Element, SubElement

from PIL import Image, ImageStat

from .document import SVG, name_of
from .rewrite import HAS_FILTERS

SIDES = (4096, 2048, 1024, 512)  # The longer one.
# Work is counted in passes of a simple filter primitive over one pixel. resvg does some ten million a second.
BUDGET = 40e6
_PASSES = {"feGaussianBlur": 4, "feDropShadow": 5, "feTurbulence": 6, "feBlend": 2, "feConvolveMatrix": 2}
_PASSES_PER_NEIGHBOUR = 0.04  # feMorphology looks at every pixel within its radius.
_FILTER_FUNCTION = Element(f"{SVG}feDropShadow")  # The dearest of them.
_TINT = 4  # The alpha level that one filter adds to the probe.


def affordable_side(root: Element, probe: Callable[[], Image.Image]) -> int:
    """The largest of `SIDES` whose filters fit the budget. `probe` draws `coverage_probe(root)`."""
    if not any(_is_filtered(element) or element.get(HAS_FILTERS) for element in root.iter()):
        return SIDES[0]
    picture = probe()
    layers = ImageStat.Stat(picture.getchannel("A")).mean[0] / _TINT + _unprobed_filters(root)
    area = layers * min(picture.size) / max(picture.size)
    # Only feMorphology gains much from the last step down, since its work falls with the side's fourth power.
    sides = SIDES if root.find(f".//{SVG}feMorphology") is not None else SIDES[:-1]
    return next((side for side in sides if area * side**2 * _most_passes(root, side) <= BUDGET), sides[-1])


def coverage_probe(root: Element) -> Element:
    """A drawing whose alpha counts the filters that work on each pixel. Nothing else in it shows."""
    probe = deepcopy(root)
    for element in list(probe.iter()):
        filtered = element.get("filter", "")
        for name in ("style", "mask", "clip-path", "opacity", "background-color"):
            element.attrib.pop(name, None)
        element.set("style", "fill-opacity:0;stroke-opacity:0")
        if name_of(element) == "image":
            element.set("visibility", "hidden")
        if name_of(element) == "filter":
            _tint(element)
        if _is_filtered(element) and not filtered.startswith("url("):
            element.set("filter", "url(#probe)")
    _tint(SubElement(probe, f"{SVG}filter", id="probe"))
    return probe


def _tint(filter_: Element) -> None:
    filter_[:] = []
    SubElement(filter_, f"{SVG}feFlood", {"flood-opacity": str(_TINT / 255)})
    SubElement(filter_, f"{SVG}feComposite", in2="SourceGraphic", operator="arithmetic", k2="1", k3="1")


def _is_filtered(element: Element) -> bool:
    return element.get("filter", "none") != "none" or "filter:url" in element.get("style", "")


def _unprobed_filters(root: Element) -> int:
    """How many filters are in masks, patterns and embedded drawings. Each counts as covering the whole picture."""
    holders = [element for element in root.iter() if name_of(element) in ("mask", "pattern")]
    held = sum(_is_filtered(element) for holder in holders for element in holder.iter())
    return held + len(root.findall(f".//*[@{HAS_FILTERS}]"))


def _most_passes(root: Element, side: int) -> float:
    extent = max(_numbers(root.get("viewBox", ""))[2:] or _numbers(root.get("width", "")), default=0)
    scale = side / extent if extent > 0 else 1
    filters = [list(filter_) for filter_ in root.iter(f"{SVG}filter")] + [[_FILTER_FUNCTION]]
    return max(sum(_passes(primitive, scale) for primitive in primitives) for primitives in filters)


def _passes(primitive: Element, scale: float) -> float:
    if name_of(primitive) != "feMorphology":
        return _PASSES.get(name_of(primitive), 1)
    window = 2 * scale * max(_numbers(primitive.get("radius", "")), default=0)
    return 1 + _PASSES_PER_NEIGHBOUR * window * window


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d*\.?\d+", text)]

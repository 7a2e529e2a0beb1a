"""An SVG cut down to the parts that are drawn, with their styles as the attributes that resvg knows."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, tostring

from ...errors import InputError
from .cascade import Declaration, Variables, cascade, value_of, variables_of
from .colours import for_srgb_shadow
from .document import SVG, name_of, parsed
from .parts import FOREIGN, HREFS, SHAPES, XHTML, check_part, check_still, check_style_links, href_of
from .pictures import data_link, embedded_bytes, raster_link
from .properties import GEOMETRY, MARKERS
from .reader import MAX_BYTES, starts_as_svg, unzipped
from .refusals import UndrawableError, linked

HAS_FILTERS = "data-has-filters"  # Marks an embedded drawing.
_CONTAINERS = {"svg", "g", "a", "switch", "symbol", "clipPath", "mask", "marker", "pattern"}
_GRAPHICS = SHAPES | FOREIGN | {"svg", "g", "a", "switch", "use", "image", "mesh"}
_LINKING = {"use", "image", "feImage", "linearGradient", "radialGradient", "pattern", "filter"}
_SIZED_BY_CSS = {"rect", "circle", "ellipse", "image"}
_REFERRING = ("fill", "stroke", "clip-path", "mask", "filter", *MARKERS)
_STROKE = ("stroke", "stroke-dasharray")
_ONLY_AS_STYLE = ("mix-blend-mode", "isolation", "image-rendering")
_OTHER_AS_ATTRIBUTE = ("d", "offset", "scale")
_CONDITIONS = ("requiredExtensions", "requiredFeatures", "systemLanguage")
_LINK = re.compile(r"url\((#[^)]*)\)")
Style = Mapping[str, str]


class _Inherited(NamedTuple):
    variables: Variables
    stroke: Style


def drawable(drawing: bytes) -> Element:
    """A tree that resvg draws as a browser draws the file. A part that would be lost is refused by name."""
    root = parsed(drawing)
    check_style_links(drawing, root)
    check_still(root)
    _Rewriter(root).rewrite()
    return root


class _Rewriter:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.parents = {child: parent for parent in root.iter() for child in parent}
        self.by_id = {element.get("id"): element for element in reversed(list(root.iter()))}  # The first one counts.
        self.declarations = cascade(root, list(_style_sheets(root)))
        self.styles: dict[Element, Style] = {}  # Of all that is kept.
        self.visited: set[tuple[Element, str]] = set()
        self.drawn: set[Element] = set()
        self.new_ids: dict[Element, str] = {}  # resvg cannot follow a link that is escaped or ambiguous.

    def rewrite(self) -> None:
        self._visit(self.root, _Inherited({}, {}))
        links = {element: self._new_link(element) for element in self.styles if element in self.drawn}
        styles = {element: self._relinked(style) for element, style in self.styles.items()}
        for element, style in styles.items():
            element[:] = [child for child in element if child in styles]
            self._write(element, style, links.get(element, ""))
        if self.root.get("transform") and not self.root.get("transform-origin"):
            self.root.set("transform-origin", "center")  # The outermost element turns as a web page's box does.

    def _visit(self, element: Element, inherited: _Inherited) -> None:
        if (visit := (element, repr(inherited))) in self.visited:
            return
        self.visited.add(visit)
        if name_of(element) in _GRAPHICS and element is not self.root and self._is_hidden(element, inherited):
            return
        style, own = self._styled(element, inherited)
        if element in self.drawn and self.styles[element] != style:
            raise UndrawableError("copies of a symbol that differ by CSS variables", "Expand or detach the copies")
        self.drawn.add(element)
        self.styles[element] = style
        check_part(element, {**style, **own.stroke})
        for child in _drawn_children(element):
            self._visit(child, own)
        for target in self._targets(element, style):
            at_home = self._keep_ancestors(target)
            self._visit(target, own if name_of(element) == "use" else at_home)

    def _is_hidden(self, element: Element, inherited: _Inherited) -> bool:
        declarations = self.declarations[element]
        return value_of("display", declarations, variables_of(declarations, inherited.variables)) == "none"

    def _styled(self, element: Element, inherited: _Inherited) -> tuple[Style, _Inherited]:
        """An element's own style, and what its children inherit."""
        declarations = [one for one in self.declarations[element] if self._counts(one, element)]
        variables = variables_of(declarations, inherited.variables)
        names = dict.fromkeys(name for name, _, _ in declarations if not name.startswith("--"))
        style = {name: value_of(name, declarations, variables) for name in names}
        stroke = {name: style[name] for name in _STROKE if style.get(name, "") not in ("", "inherit")}
        return style, _Inherited(variables, {**inherited.stroke, **stroke})

    def _counts(self, declaration: Declaration, element: Element) -> bool:
        if declaration.name in GEOMETRY and name_of(element) not in _SIZED_BY_CSS:
            return declaration.value == element.get(declaration.name)
        return declaration.name != "background-color" or element is self.root

    def _keep_ancestors(self, element: Element) -> _Inherited:
        """Keep what holds a part that is referred to, and give what the part inherits there."""
        if (parent := self.parents.get(element)) is None:
            return _Inherited({}, {})
        style, own = self._styled(parent, self._keep_ancestors(parent))
        self.styles.setdefault(parent, style)
        return own

    def _targets(self, element: Element, style: Style) -> list[Element]:
        links = [link for name in _REFERRING for link in _LINK.findall(style.get(name, ""))]
        if name_of(element) in _LINKING and (link := href_of(element)):
            if not link.startswith("#") and name_of(element) not in ("image", "feImage"):
                raise linked("a part", link)
            links.append(link)
        return [target for link in links if (target := self._target(link)) is not None]

    def _target(self, link: str) -> Element | None:
        if not link.startswith("#"):
            return None
        return self.by_id.get(link[1:], self.by_id.get(unquote(link[1:])))

    def _new_id(self, link: str) -> str:
        """A link's new spelling. It is empty if nothing is drawn there."""
        target = self._target(link)
        if target is None or target not in self.drawn:
            return ""
        return "#" + self.new_ids.setdefault(target, f"part{len(self.new_ids)}")

    def _new_link(self, element: Element) -> str:
        link = href_of(element) if name_of(element) in _LINKING else ""
        if link and not link.startswith("#"):
            return _embedded(link, element)
        return "" if name_of(element) == "image" else self._new_id(link)

    def _relinked(self, style: Style) -> Style:
        """A link to nothing is dropped, as browsers do. resvg would drop the part that has such a filter."""

        def new_url(found: re.Match[str]) -> str:
            return f"url({link})" if (link := self._new_id(found[1])) else ""

        return {name: _LINK.sub(new_url, value).strip() for name, value in style.items()}

    def _write(self, element: Element, style: Style, link: str) -> None:
        conditions = _CONDITIONS if element in self.drawn else ()
        unset = [name for name in style if name not in _OTHER_AS_ATTRIBUTE]
        for name in ("id", "style", *HREFS, *conditions, *unset):
            element.attrib.pop(name, None)
        inline = ";".join(f"{name}:{style[name]}" for name in _ONLY_AS_STYLE if style.get(name))
        attributes = {**style, "id": self.new_ids.get(element), "href": link, "style": inline}
        element.attrib.update({name: value for name, value in attributes.items() if value})
        if name_of(element) == "feComposite" and element.get("operator") == "lighter":
            element.attrib.update(operator="arithmetic", k1="0", k2="1", k3="1", k4="0")
        if name_of(element) == "feDropShadow" and style.get("flood-color") and self._filters_in_srgb(element):
            element.set("flood-color", for_srgb_shadow(style["flood-color"]))

    def _filters_in_srgb(self, element: Element) -> bool:
        space = self.styles[element].get("color-interpolation-filters", "")
        if space in ("", "inherit") and element is not self.root:
            return self._filters_in_srgb(self.parents[element])
        return space == "sRGB"


def _style_sheets(root: Element) -> Iterator[str]:
    for style in root.iter():
        if style.tag in (f"{SVG}style", f"{{{XHTML}}}style") and style.get("type", "").lower() in ("", "text/css"):
            sheet = "".join(style.itertext())
            yield f"@media {style.get('media')} {{{sheet}}}" if style.get("media") else sheet


def _drawn_children(element: Element) -> list[Element]:
    name = name_of(element)
    if name in _CONTAINERS:
        children = [child for child in element if name_of(child) in _GRAPHICS and _meets_conditions(child)]
        return children[:1] if name == "switch" else children
    return [child for child in element if re.fullmatch("stop|fe[A-Z].*", name_of(child))]


def _meets_conditions(element: Element) -> bool:
    """Illustrator's private data is behind an extension that only Illustrator has."""
    languages = element.get("systemLanguage", "en").split(",")
    in_english = any(language.strip().startswith("en") for language in languages)
    return in_english and element.get("requiredExtensions", XHTML) == XHTML


def _embedded(link: str, element: Element) -> str:
    """A picture's link, spelled so that resvg draws it."""
    data = embedded_bytes(link)
    if not starts_as_svg(data):
        return raster_link(data)
    try:
        root = drawable(unzipped(data, MAX_BYTES))
    except InputError as error:
        raise InputError(f"embeds a drawing that {error}") from None
    if any(part.get("filter") or part.get(HAS_FILTERS) for part in root.iter()):
        element.set(HAS_FILTERS, "yes")
    return data_link("image/svg+xml", tostring(root))

"""One CSS declaration as the attribute that makes resvg draw what a browser draws."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import tinycss2  # type: ignore[import-untyped]
from tinycss2.ast import FunctionBlock, Node  # type: ignore[import-untyped]

from ...errors import InputError
from .colours import arguments_of, for_srgb_shadow, srgb
from .refusals import ANIMATED, UndrawableError, linked, unsupported

MARKERS = ("marker-start", "marker-mid", "marker-end")
GEOMETRY = ("x", "y", "width", "height", "cx", "cy", "r", "rx", "ry")
_COLOURS = ("color", "stop-color", "flood-color", "lighting-color")
_WORDS = (
    *("display", "visibility", "overflow", "isolation", "paint-order", "fill-rule", "clip-rule", "mask-type"),
    *("opacity", "fill-opacity", "stroke-opacity", "stop-opacity", "flood-opacity", "font-size"),
    *("stroke-width", "stroke-linecap", "stroke-linejoin", "stroke-miterlimit", "stroke-dasharray"),
    *("stroke-dashoffset", "vector-effect", "transform-origin", "transform-box", "mix-blend-mode"),
)
_CAMEL_CASE_WORDS = ("shape-rendering", "image-rendering", "color-interpolation", "color-interpolation-filters")
# resvg knows none of these, so each may have only a value that changes nothing.
_UNKNOWN = (
    *("rotate", "scale", "translate", "offset", "offset-path", "perspective", "zoom", "all"),
    *("mask-mode", "mask-composite", "-webkit-mask", "-webkit-mask-image", "backdrop-filter"),
)
_NEUTRAL = ("none", "normal", "auto", "0", "0deg", "0px", "1", "add", "match-source")
_INITIAL = {"fill": "black", "color": "black", "stroke": "none", "visibility": "visible"}
_INITIAL |= dict.fromkeys(("fill-opacity", "stroke-opacity", "stroke-width"), "1")
_DEGREES = {"deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}
_TRANSFORMS = {
    **{name: name + "({})" for name in ("matrix", "translate", "scale", "rotate")},
    "translatex": "translate({})",
    "translatey": "translate(0 {})",
    "rotatez": "rotate({})",
    "scalex": "scale({} 1)",
    "scaley": "scale(1 {})",
    "skewx": "skewX({})",
    "skewy": "skewY({})",
}
Tokens = Sequence[Node]


@lru_cache(maxsize=10_000)
def translated(name: str, value: str) -> str | None:
    """A property's value for resvg. It is empty if the property is to be unset, and None if browsers ignore it."""
    tokens = significant(tinycss2.parse_component_value_list(value))
    if not tokens or any(token.type == "error" for token in tokens):
        return None
    word = _words(name, tokens)
    if word in ("initial", "unset", "revert", "revert-layer") and name != "all":
        return _INITIAL.get(name, "") if word == "initial" else ""
    return word if word == "inherit" else PROPERTIES[name](name, tokens)


def significant(tokens: Tokens) -> list[Node]:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def link_in(token: Node) -> str | None:
    """The address in `url(…)`, with or without quotes."""
    if token.type == "function" and token.lower_name == "url":
        return next((str(part.value) for part in token.arguments if part.type == "string"), "")
    return token.value if token.type == "url" else None


def _words(_: str, tokens: Tokens) -> str:
    return " ".join(token.serialize() for token in tokens).lower().replace(" ,", ",")


def _camel_case_word(name: str, tokens: Tokens) -> str:
    word = _words(name, tokens)
    known = ("sRGB", "linearRGB", "crispEdges", "optimizeSpeed", "optimizeQuality", "geometricPrecision")
    return next((spelling for spelling in known if spelling.lower() == word), word)


def _length(name: str, tokens: Tokens) -> str:
    word = _words(name, tokens)
    return "" if word == "auto" else word


def _colour(_: str, tokens: Tokens) -> str | None:
    """Programs for print follow an sRGB colour with its ICC or CMYK form, which is passed over."""
    first, *rest = tokens
    is_for_print = all(token.type == "function" for token in rest)
    return srgb(first) if is_for_print else None


def _background(name: str, tokens: Tokens) -> str | None:
    if any(link_in(token) is not None or "gradient(" in token.serialize() for token in tokens):
        raise UndrawableError("a CSS gradient or picture as its background", "Draw the background as a shape")
    return next(filter(None, map(srgb, tokens)), "")


def _paint(name: str, tokens: Tokens) -> str | None:
    if (word := _words(name, tokens)) in ("none", "context-fill", "context-stroke"):
        return word
    if link_in(tokens[0]) is None:
        return _colour(name, tokens)
    fallback = _paint(name, tokens[1:]) if tokens[1:] else None
    return f"{_local_link(tokens[0])} {fallback or 'none'}"


def _reference(name: str, tokens: Tokens) -> str | None:
    if link_in(tokens[0]) is not None and not tokens[1:]:
        return _local_link(tokens[0])
    if any(token.type in ("function", "url") or token.serialize().endswith("-box") for token in tokens):
        raise unsupported(name, _words(name, tokens))
    return "none" if _words(name, tokens) == "none" else None


def _local_link(token: Node) -> str:
    link = (link_in(token) or "").strip()
    if link and not link.startswith("#"):
        raise linked("a part", link)
    return "url({})".format(link.replace(")", "%29") or "#")


def _filter(name: str, tokens: Tokens) -> str | None:
    if not all(token.type in ("function", "url") for token in tokens):
        return "none" if _words(name, tokens) == "none" else None
    return " ".join(_filter_function(token) if link_in(token) is None else _local_link(token) for token in tokens)


def _filter_function(function: FunctionBlock) -> str:
    arguments = [_filter_argument(token) for token in significant(function.arguments)]
    return f"{function.lower_name}({' '.join(arguments)})"


def _filter_argument(token: Node) -> str:
    colour = srgb(token) if token.type in ("function", "ident", "hash") else None
    return for_srgb_shadow(colour) if colour else str(token.serialize().lower())


def _transform(name: str, tokens: Tokens) -> str:
    if _words(name, tokens) == "none":
        return ""
    try:
        return " ".join(map(_transform_function, tokens))
    except KeyError:
        raise unsupported(name, _words(name, tokens)) from None


def _transform_function(token: Node) -> str:
    template = _TRANSFORMS[token.lower_name if token.type == "function" else ""]
    return template.format(" ".join(str(_plain_number(part)) for parts in arguments_of(token) for part in parts))


def _plain_number(token: Node) -> float:
    """A number in pixels or degrees. Any other unit is a KeyError."""
    unit = token.lower_unit if token.type == "dimension" else token.type
    return float((_DEGREES | {"px": 1, "number": 1})[unit] * token.value)


def _path(_: str, tokens: Tokens) -> str | None:
    parts = tokens[0].arguments if tokens[0].type == "function" else []
    return next((str(part.value) for part in parts if part.type == "string"), None)


def _unknown(name: str, tokens: Tokens) -> str:
    if (word := _words(name, tokens)) not in _NEUTRAL:
        raise unsupported(name, word)
    return ""


def _outline(name: str, tokens: Tokens) -> str:
    if re.search("solid|dotted|dashed|double", word := _words(name, tokens)):
        raise unsupported(name, word)
    return ""


def _animation(name: str, tokens: Tokens) -> str:
    if "none" not in _words(name, tokens).split():
        raise InputError(ANIMATED)
    return ""


PROPERTIES: dict[str, Callable[[str, Tokens], str | None]] = {
    **dict.fromkeys(_WORDS, _words),
    **dict.fromkeys(_CAMEL_CASE_WORDS, _camel_case_word),
    **dict.fromkeys(GEOMETRY, _length),
    **dict.fromkeys(_COLOURS, _colour),
    **dict.fromkeys(("fill", "stroke"), _paint),
    **dict.fromkeys(("clip-path", "mask", *MARKERS), _reference),
    **dict.fromkeys(_UNKNOWN, _unknown),
    "background-color": _background,
    "filter": _filter,
    "transform": _transform,
    "d": _path,
    "outline": _outline,
    "animation": _animation,
}

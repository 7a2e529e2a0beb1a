"""CSS colours in the sRGB spellings that resvg reads. It paints any other spelling black."""

import re
from collections.abc import Sequence

from coloraide import Color
from tinycss2.ast import FunctionBlock, Node  # type: ignore[import-untyped]

from .refusals import UndrawableError, quoted

_HEX = re.compile(r"#([\da-f]{3,4}|[\da-f]{6}|[\da-f]{8})")
_WITH_COMMAS = re.compile(r"(rgb|hsl)a?\( *[\d.]+%?( *, *[\d.]+%?){2}( *, *[\d.]+)? *\)")
_SYSTEM = {"canvas": "white", "window": "white", "canvastext": "black", "windowtext": "black"}
_OTHER_SYSTEM = re.compile(r"(accent|button|field|highlight|mark|selected)\w*|(active|gray|link|visited)text")
_SPACES = {"xyz": "xyz-d65"}  # Where coloraide's name is not CSS's.


def srgb(token: Node) -> str | None:
    """A colour as resvg reads it, or None for what a browser would not take as a colour."""
    text: str = token.serialize().lower()
    if text == "currentcolor":
        return "currentColor"
    if _HEX.fullmatch(text) or _WITH_COMMAS.fullmatch(text):
        return text
    try:
        colour = _colour(token).convert("srgb").clip()  # Browsers clip too.
        return colour.to_string(hex=True)
    except (ValueError, ArithmeticError):
        if _may_be_valid(token):
            raise UndrawableError(f"the colour {quoted(text)}", "Give it as a hex colour") from None
        return None


def for_srgb_shadow(colour: str) -> str:
    """A drop shadow's colour in linear light. resvg takes it for that even in an sRGB filter, and lightens it."""
    try:
        linear = Color(colour).convert("srgb-linear")
    except ValueError:  # It is currentColor, or inherited.
        return colour
    return Color("srgb", linear.coords(), linear.alpha()).to_string(hex=True)


def arguments_of(function: FunctionBlock) -> list[list[Node]]:
    """A function's tokens between its commas, without white space."""
    groups: list[list[Node]] = [[]]
    for token in function.arguments:
        if token == ",":
            groups.append([])
        elif token.type not in ("whitespace", "comment"):
            groups[-1].append(token)
    return groups


def _may_be_valid(token: Node) -> bool:
    """Whether a browser may know a colour that could not be worked out, such as one that is relative to another."""
    if token.type == "function":
        is_plain = token.lower_name in ("rgb", "rgba", "hsl", "hsla") and token.serialize().count("(") == 1
        return not is_plain or "from" in token.serialize()
    return token.type == "ident" and bool(_OTHER_SYSTEM.fullmatch(token.lower_value))


def _colour(token: Node) -> Color:
    if token.type == "function" and token.lower_name == "color-mix":
        return _mixed(arguments_of(token))
    if token.type == "function" and token.lower_name == "light-dark":
        (light,), _ = arguments_of(token)
        return _colour(light)
    text = token.serialize().lower()
    return Color(_SYSTEM.get(text, text))


def _mixed(arguments: Sequence[Sequence[Node]]) -> Color:
    *method, first, second = arguments
    words = [token.serialize().lower() for tokens in method for token in tokens]  # Such as: in oklch longer hue.
    space = words[1] if words[1:] else "oklab"
    hue = words[2] if words[2:] else "shorter"
    (colour, share), (other, other_share) = _weighted(first), _weighted(second)
    if share is None:
        share = 0.5 if other_share is None else 1 - other_share
    if other_share is None:
        other_share = 1 - share
    total = share + other_share
    mixed = colour.mix(other, other_share / total, space=_SPACES.get(space, space), hue=hue)
    return mixed.set("alpha", mixed.alpha() * min(total, 1))


def _weighted(tokens: Sequence[Node]) -> tuple[Color, float | None]:
    (colour,) = (token for token in tokens if token.type != "percentage")
    return _colour(colour), next((token.value / 100 for token in tokens if token.type == "percentage"), None)

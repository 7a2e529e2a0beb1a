"""CSS's cascade: which declarations reach each element of an SVG. resvg's own knows few selectors and no variables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

import cssselect2  # type: ignore[import-untyped]
import tinycss2  # type: ignore[import-untyped]
from tinycss2.ast import AtRule, Node, QualifiedRule  # type: ignore[import-untyped]

from .properties import MARKERS, PROPERTIES, link_in, significant, translated
from .refusals import UndrawableError, linked, quoted

Variables = Mapping[str, str]
_SAME_AS = {
    "marker": MARKERS,
    "mask-image": ("mask",),
    "background": ("background-color",),
    "background-image": ("background-color",),
    "animation-name": ("animation",),
    "-webkit-animation": ("animation",),
    "-webkit-clip-path": ("clip-path",),
    "-webkit-filter": ("filter",),
    "-webkit-transform": ("transform",),
}
# As attributes these have a syntax of their own, or another meaning, or none.
_ONLY_IN_CSS = {"d", "transform", "offset", "scale", "rotate", "translate", "mix-blend-mode", "isolation", "zoom"}
# A still picture is shown on a light screen, to someone who has asked for nothing special.
_MEDIA_THAT_HOLD = re.compile(r"(only )?(all|screen)|not print|\(prefers-[\w-]+: ?(light|no-preference)\)|")
_MEDIA_THAT_FAIL = re.compile(r"(only )?(print|speech)|\((prefers-|forced-colors|inverted-colors|-ms-).*\)")
_PLAIN_AT_RULES = ("charset", "namespace", "font-face", "keyframes", "-webkit-keyframes", "page", "color-profile")
_USER_STATES = re.compile(r"::|:(hover|focus|active|visited|target|before|after|host)")


class Declaration(NamedTuple):
    name: str
    value: str
    important: bool = False


def cascade(root: Element, sheets: Sequence[str]) -> dict[Element, list[Declaration]]:
    """Each element's declarations, from the weakest to the strongest."""
    matched = _matched(root, sheets) if sheets else {}
    return {element: _declared(element, matched.get(element, [])) for element in root.iter()}


def variables_of(declarations: Sequence[Declaration], inherited: Variables) -> Variables:
    own = {name: value for name, value, _ in declarations if name.startswith("--")}
    if not own:
        return inherited
    in_scope = {**inherited, **own}
    return {**inherited, **{name: _substituted(value, in_scope) for name, value in own.items()}}


def value_of(name: str, declarations: Sequence[Declaration], variables: Variables) -> str:
    """The strongest valid value of a property, as resvg reads it. It is empty if the property is not set."""
    for value in reversed([declaration.value for declaration in declarations if declaration.name == name]):
        if "var(" in value.lower():  # If this turns out invalid, CSS does not go back to a weaker declaration.
            return translated(name, _substituted(value, variables)) or ""
        if (valid := translated(name, value)) is not None:
            return valid
    return ""


def _substituted(value: str, variables: Variables) -> str:
    """A value without `var(…)`. It is empty if a variable is missing or refers to itself."""
    try:
        return _spelled(tinycss2.parse_component_value_list(value), variables, ())
    except KeyError:
        return ""


def _spelled(tokens: Sequence[Node], variables: Variables, within: tuple[str, ...]) -> str:
    return "".join(_spelled_token(token, variables, within) for token in tokens)


def _spelled_token(token: Node, variables: Variables, within: tuple[str, ...]) -> str:
    if token.type == "error":
        raise KeyError(token.kind)
    if token.type != "function":
        return str(token.serialize())
    if token.lower_name != "var":
        return f"{token.name}({_spelled(token.arguments, variables, within)})"
    comma = token.arguments.index(",") if "," in token.arguments else len(token.arguments)
    name = _spelled(token.arguments[:comma], variables, within).strip()
    if variables.get(name) and name not in within:
        return _spelled(tinycss2.parse_component_value_list(variables[name]), variables, (*within, name))
    if fallback := token.arguments[comma + 1 :]:
        return _spelled(fallback, variables, within)
    raise KeyError(name)


def _declared(element: Element, from_sheets: Sequence[Declaration]) -> list[Declaration]:
    attributes = [Declaration(*item) for item in element.items() if item[0] in PROPERTIES]
    presented = [declaration for declaration in attributes if declaration.name not in _ONLY_IN_CSS]
    declared = [*presented, *from_sheets, *_inline(element.get("style", ""))]
    return sorted(declared, key=lambda declaration: declaration.important)


def _inline(style: str) -> list[Declaration]:
    """A style attribute's declarations. Parsing is slow and editors repeat most of them, so each is parsed once."""
    may_hide_a_semicolon = re.search(r"data:|/\*|[{\\]", style)
    pieces = [style] if may_hide_a_semicolon else style.split(";")
    return [declaration for piece in pieces for declaration in _parsed(piece)]


@lru_cache(maxsize=10_000)
def _parsed(style: str) -> list[Declaration]:
    return list(_declarations(tinycss2.parse_blocks_contents(style)))


def _declarations(nodes: Sequence[Node]) -> Iterator[Declaration]:
    for node in nodes:
        if node.type in ("qualified-rule", "at-rule"):
            raise UndrawableError("style rules inside other rules", "Export it again from a drawing program")
        if node.type == "declaration" and not any(token.type == "error" for token in node.value):
            name = node.name if node.name.startswith("--") else node.lower_name
            names = [one for one in _SAME_AS.get(name, (name,)) if one in PROPERTIES or one.startswith("--")]
            yield from (Declaration(one, tinycss2.serialize(node.value).strip(), node.important) for one in names)


def _matched(root: Element, sheets: Sequence[str]) -> dict[Element, list[Declaration]]:
    matcher = cssselect2.Matcher()
    for sheet in sheets:
        for rule in _rules(tinycss2.parse_stylesheet(sheet)):
            declarations = list(_declarations(tinycss2.parse_blocks_contents(rule.content)))
            for selector in _selectors(rule) if declarations else []:
                matcher.add_selector(selector, declarations)
    return {
        element.etree_element: [declaration for *_, payload in matcher.match(element) for declaration in payload]
        for element in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree()
    }


def _selectors(rule: QualifiedRule) -> list[cssselect2.compiler.CompiledSelector]:
    try:
        selectors = cssselect2.compile_selector_list(rule.prelude)
    except (cssselect2.SelectorError, NotImplementedError):
        text = tinycss2.serialize(rule.prelude)
        if re.search("[:|]", text) and not _USER_STATES.search(text):
            raise UndrawableError(f"the style rule {quoted(text)}", "Export it again from a drawing program") from None
        return []
    return [selector for selector in selectors if not selector.pseudo_element]


def _rules(nodes: Sequence[Node]) -> Iterator[QualifiedRule]:
    for node in nodes:
        if node.type == "qualified-rule":
            yield node
        elif node.type == "at-rule" and _applies(node):
            yield from _rules(tinycss2.parse_rule_list(node.content or []))


def _applies(rule: AtRule) -> bool:
    """Whether the rules inside an at-rule count. One that could go either way is refused."""
    keyword, condition = rule.lower_at_keyword, " ".join(tinycss2.serialize(rule.prelude).lower().split())
    if keyword == "import":
        _check_import(rule)
    if keyword == "import" or keyword in _PLAIN_AT_RULES:
        return False
    if keyword == "supports" and not re.search(r"\bnot\b|-(ms|moz)-", condition):
        return True
    queries = [[term.strip() for term in query.split(" and ")] for query in condition.split(",")]
    if keyword == "media" and any(all(map(_MEDIA_THAT_HOLD.fullmatch, terms)) for terms in queries):
        return True
    if keyword == "media" and all(any(map(_fails, terms)) for terms in queries):
        return False
    raise UndrawableError(f"styles under {quoted(f'@{keyword} {condition}')}", "Export it again from a drawing program")


def _fails(term: str) -> bool:
    return bool(_MEDIA_THAT_FAIL.fullmatch(term)) and not _MEDIA_THAT_HOLD.fullmatch(term)


def _check_import(rule: AtRule) -> None:
    """Only a sheet of fonts is harmless, since live text is refused."""
    for token in significant(rule.prelude)[:1]:
        link = token.value if token.type == "string" else link_in(token) or ""
        if not re.match(r"(https?:)?//fonts\.", link):
            raise linked("a style sheet", link)

"""The paper's prompts. `[c]` stands for the content's trigger and `[s]` for the style's."""

import re
from typing import NamedTuple

from .blocks import CONTENT, STYLE, Block


class Preset(NamedTuple):
    label: str
    prompts: dict[Block, str]  # A block that is not named takes the main prompt.

    @property
    def covers_all_blocks(self) -> bool:
        return len(self.prompts) == len(Block)


PRESETS = {
    1: Preset("Same prompt everywhere", {}),
    2: Preset("Style everywhere else", dict.fromkeys(Block, "A [s]") | {CONTENT: "A [c]"}),
    3: Preset("Content everywhere else", dict.fromkeys(Block, "A [c]") | {STYLE: "A [s]"}),
    4: Preset("Focus on content (busy scenes)", {CONTENT: "A [c]"}),
    5: Preset("Focus on style", {STYLE: "A [s]"}),
}
PLACEHOLDER = re.compile(r"\[[cs]\]")
_STYLE_PHRASE = re.compile(r",? *(?:\bin (?:the style of )?)?\[s\](?:(?P<words>(?: [\w-]+)*?) style\b)?")


# What A1111 and its relatives read as instructions.
OTHER_SYNTAX = re.compile(
    r"<(?:lora|lyco|hypernet):[^>]*>|\([^()]*:\s*-?[\d.]+\s*\)|\(\([^()]*\)\)|\[[^][]*[:|][^][]*\]|\bBREAK\b"
)


def tidied(prompt: str) -> str:
    """With `[C]` and `[ s ]` as `[c]` and `[s]`."""
    return re.sub(r"(?i)\[ *([cs]) *\]", lambda found: f"[{found[1].lower()}]", prompt)


def compose(words: str, *, content: bool, style: bool) -> str:
    """Put a designer's words into the prompt that the filled slots call for. Words with a placeholder are a prompt."""
    words = tidied(words).strip()
    if PLACEHOLDER.search(words):
        return words
    if content:
        subject = f"{words} [c]" if words.lower().endswith(" of") else f"A [c] {words}".strip()
    else:
        subject = words if re.match(r"(?i)(an?|the) ", words) else f"A {words or 'picture'}"
    return f"{subject} in [s] style" if style else subject


def by_picture(prompt: str) -> dict[str, str]:
    """For each of a preset's two prompts, the same with the words that this one has about that picture."""
    style = _STYLE_PHRASE.search(prompt)
    style_words = (style["words"] or "") if style else ""
    return {"A [c]": _STYLE_PHRASE.sub("", prompt).strip(" ,") or "A [c]", "A [s]": f"A [s]{style_words}"}


def decompose(prompt: str, *, content: bool, style: bool) -> str:
    """The fewest words that `compose` makes this prompt of, or else the prompt itself."""
    subject = prompt.removesuffix(" in [s] style")
    guesses = (subject.removeprefix("A [c] "), subject.removesuffix(" [c]"), subject.removeprefix("A "), subject)
    fitting = [words for words in guesses if words and compose(words, content=content, style=style) == prompt]
    return min(fitting, key=len, default=prompt)

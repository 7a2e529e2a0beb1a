"""Which words reach which block."""

from collections.abc import Mapping
from typing import Any

from ..values.blocks import Block
from ..values.prompts import PRESETS, Preset, by_picture, compose, tidied
from .request import Request


def texts_of(request: Request) -> dict[str, Any]:
    """A recipe's prompts and its preset, by field."""
    method, roles = request.by, {"content": bool(request.content), "style": bool(request.styles)}
    prompt = compose(request.words, **roles) if request.words.strip() else tidied(request.prompt)
    if not (method.content and method.style):
        prompt = prompt or compose("", **roles)  # For its triggers to be taken out.
    prompt = _for_method(prompt, request)
    preset = request.preset if method.content else 1
    own = {block: _for_method(tidied(text), request) for block, text in request.block_prompt.items()}
    return {
        "prompt": prompt,
        "preset": preset,
        "block_prompts": _with_words(PRESETS[preset], prompt, own, request),
        "negative": _for_method(tidied(request.negative), request),
        "aligned_with": request.aligned_with,
    }


def _for_method(prompt: str, request: Request) -> str:
    """The prompt without the triggers of the pictures that the method does not learn."""
    if not request.by.content:
        prompt = prompt.replace("[c]", "picture")
    if not request.by.style:
        prompt = prompt.replace(" in [s] style", "").replace("[s]", "")
    return prompt


def _with_words(preset: Preset, prompt: str, own: Mapping[Block, str], request: Request) -> dict[Block, str]:
    """The blocks' own prompts. Where a preset leaves no block to the main prompt, its words go with their picture."""
    if not (preset.covers_all_blocks and prompt and request.content):
        return dict(own)
    worded = by_picture(prompt)
    texts = {block: own.get(block, worded[usual]) for block, usual in preset.prompts.items()}
    return {block: text for block, text in texts.items() if text != preset.prompts[block]}

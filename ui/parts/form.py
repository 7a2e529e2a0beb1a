"""The Create tab's controls. Each function lays out one group where it is called."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gradio as gr

from blora_core.requests.request import OPTIONS, SAMPLING, shared_strength
from blora_core.studio import MOST_RESULTS
from blora_core.values.blocks import CONTENT, STYLE, Block
from blora_core.values.declaration import Option
from blora_core.values.framing import RATIOS
from blora_core.values.methods import usable_methods
from blora_core.values.prompts import PRESETS
from blora_core.values.recipe import KEEP_COLOURS

from ..runtime.wiring import Wiring
from ..runtime.workspace import Role

STRONGEST = 2  # The command line goes further.
ORIGINAL = "Original"  # The shape that follows the content.
STRENGTH_CONTROLS: dict[Role, str] = {"style": "alpha", "blend": "blend"}
# The options whose controls are made from their declarations alone.
PLAIN_OPTIONS = ("negative", *(name for name, option in OPTIONS.items() if option.group == SAMPLING), "method")
_BLOCK_ROLES = {CONTENT: " (content)", STYLE: " (style)"}
_slider: Any = partial(gr.Slider, step=0.05, buttons=[], min_width=150)
_line: Any = partial(gr.Textbox, "", max_lines=1, min_width=110)


def build_words(wiring: Wiring) -> None:
    profile = wiring.site.spec.profile
    known = f". It knows {', '.join(profile.materials[1:] + profile.subjects)}" if profile.ignores_other_words else ""
    example = f"made of {profile.materials[0]}{known}"
    wiring.control("words", gr.Textbox("", label="Describe a change (optional)", placeholder=example, max_lines=1))


def build_basics(wiring: Wiring) -> None:
    """Those of the class `redraws` act at once on the picture that is shown."""
    profile = wiring.site.spec.profile
    with gr.Row():
        label = "Style strength (W5 \N{GREEK SMALL LETTER ALPHA})"
        wiring.control("alpha", _slider(0, STRONGEST, 1, label=label, elem_classes="redraws"))
        if wiring.site.spec.finisher.paints:
            brush = OPTIONS["brush"]
            wiring.control("brush", _slider(brush.least, brush.most, 1, label=brush.label, elem_classes="redraws"))
    with gr.Row(equal_height=False):
        wiring.control("keep_layout", _slider(0, 1, 0, label="Keep composition", elem_classes="redraws"))
        with gr.Column(min_width=150, elem_classes="ticks"):
            wiring.control("as_is", gr.Checkbox(False, label="Do not learn the photo", elem_classes="redraws"))
            wiring.control("keep", gr.Checkbox(False, label="Keep original colours", elem_classes="redraws"))
    with gr.Row():
        shapes = gr.Radio(
            [ORIGINAL, *RATIOS], value=ORIGINAL, label="Shape", elem_classes="pills", scale=4, min_width=310
        )
        wiring.control("ratio", shapes)
        wiring.control("width", _line(label="Width", placeholder="auto", min_width=70))
        counts = list(range(1, MOST_RESULTS + 1))
        wiring.control("count", gr.Dropdown(counts, value=1, label="Pictures", filterable=False, min_width=70))
    if profile.draft:
        wiring.control("draft", gr.Checkbox(False, label="Draft: rougher, in a tenth of the time"))


def build_blend(wiring: Wiring) -> None:
    wiring.control("blend", _slider(0, STRONGEST, shared_strength(2), label="Second style's strength"))


def build_presets(wiring: Wiring) -> None:
    presets = [(f"{number}: {preset.label}", number) for number, preset in PRESETS.items()]
    hint = "Each block of the model can read its own prompt. [c] is the content and [s] the style."
    wiring.control("preset", gr.Radio(presets, value=1, label="Preset", info=hint, elem_classes="pills"))


def build_block_prompts(wiring: Wiring) -> None:
    with gr.Row():
        for block in Block:
            wiring.control(block.value, _line(label=block + _BLOCK_ROLES.get(block, "")))
    wiring.control("exact", gr.Checkbox(False, label="Send my words exactly as typed"))


def build_settings(wiring: Wiring) -> None:
    spec = wiring.site.spec
    with gr.Row():
        wiring.control("content_alpha", _slider(0, STRONGEST, 1, label=OPTIONS["content_alpha"].label))
        wiring.control("keep_colours", _slider(0, STRONGEST, KEEP_COLOURS, label="Original colours, if kept"))
    with gr.Row():
        wiring.control("seed", _line(label=OPTIONS["seed"].label, placeholder="random"))
        wiring.control("size", _line(label=OPTIONS["size"].label, placeholder="automatic, or such as 1200x800"))
    methods = [(method.label, method.name) for method in usable_methods(spec.profile)]
    with gr.Row():
        for name in PLAIN_OPTIONS:
            wiring.control(name, _control_for(OPTIONS[name], methods if name == "method" else ()))
    if spec.finisher.paints:
        wiring.control("finish", gr.Checkbox(True, label="Finish at full size"))


def build_training(wiring: Wiring) -> None:
    training = wiring.site.spec.profile.training
    with gr.Row():
        wiring.control("train_steps", gr.Number(training.steps, label="Training steps", precision=0, min_width=110))
        wiring.control("rank", gr.Number(training.rank, label="LoRA rank", precision=0, min_width=110))
        wiring.control("lr", gr.Number(training.lr, label="Learning rate", step=1e-5, min_width=110))


def typed_value(option: Option, shown: Any) -> Any:
    """The value of an option whose control is made from its declaration. A blank one leaves it to be settled."""
    text = str(shown).strip()
    if not text:
        return option.default
    return text.replace(",", ".") if option.kind is float else shown


def shown_value(value: Any) -> str:
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _control_for(option: Option, choices: Sequence[tuple[str, str]]) -> Any:
    common: dict[str, Any] = {"label": option.label, "min_width": 200}
    if option.choices:
        menu = choices or [("automatic", ""), *((choice, choice) for choice in option.choices)]
        return gr.Dropdown(menu, value=shown_value(option.default), info=option.help, **common)
    return gr.Textbox("", placeholder=option.help + " (automatic)" * (option.default is None), **common)

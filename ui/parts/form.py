"""The Create tab's controls. Each function lays out one group where it is called."""

from functools import partial
from typing import Any

import gradio as gr

from blora_core.studio import MOST_RESULTS
from blora_core.values.blocks import CONTENT, STYLE, Block
from blora_core.values.declaration import Setting
from blora_core.values.methods import METHODS, NAMES, why_not
from blora_core.values.prompts import PRESETS
from blora_core.values.recipe import FINISH_SETTINGS, KEEP_COLOURS, SETTINGS

from ..runtime.wiring import Wiring

STRONGEST = 2  # The command line goes further.
RATIOS = ("Original", "1:1", "4:5", "3:2", "16:9", "9:16")
_BLOCK_ROLES = {CONTENT: " (content)", STYLE: " (style)"}
_slider: Any = partial(gr.Slider, step=0.05, buttons=[], min_width=150)
_line: Any = partial(gr.Textbox, "", max_lines=1, min_width=110)


def build_words(wiring: Wiring) -> None:
    profile = wiring.site.spec.profile
    known = f". It knows {', '.join(profile.materials[1:] + profile.subjects)}" if profile.finish else ""
    example = f"made of {profile.materials[0]}{known}"
    wiring.control("words", gr.Textbox("", label="Describe a change (optional)", placeholder=example, max_lines=1))


def build_basics(wiring: Wiring) -> None:
    """Those of the class `redraws` act at once on the picture that is shown."""
    profile = wiring.site.spec.profile
    with gr.Row():
        label = "Style strength (W5 \N{GREEK SMALL LETTER ALPHA})"
        wiring.control("alpha", _slider(0, STRONGEST, 1, label=label, elem_classes="redraws"))
        if profile.finish:
            brush = SETTINGS["brush"]
            wiring.control("brush", _slider(brush.least, brush.most, 1, label=brush.label, elem_classes="redraws"))
    with gr.Row(equal_height=False):
        wiring.control("keep_layout", _slider(0, 1, 0, label="Keep composition", elem_classes="redraws"))
        with gr.Column(min_width=150, elem_classes="ticks"):
            wiring.control("as_is", gr.Checkbox(False, label="Do not learn the photo", elem_classes="redraws"))
            wiring.control("keep", gr.Checkbox(False, label="Keep original colours", elem_classes="redraws"))
    with gr.Row():
        wiring.control(
            "ratio",
            gr.Radio(list(RATIOS), value=RATIOS[0], label="Shape", elem_classes="pills", scale=4, min_width=310),
        )
        wiring.control("width", _line(label="Width", placeholder="auto", min_width=70))
        counts = list(range(1, MOST_RESULTS + 1))
        wiring.control("count", gr.Dropdown(counts, value=1, label="Pictures", filterable=False, min_width=70))
    wiring.control("mask", gr.Textbox("", visible=False))  # As its file is named, after its picture.
    if profile.draft:
        wiring.control("draft", gr.Checkbox(False, label="Draft: rougher, in a tenth of the time"))


def build_blend(wiring: Wiring) -> None:
    wiring.control("blend", _slider(0, STRONGEST, 0.5, label="Second style's strength"))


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
    profile = wiring.site.spec.profile
    with gr.Row():
        wiring.control("content_alpha", _slider(0, STRONGEST, 1, label="Content strength"))
        wiring.control("keep_colours", _slider(0, STRONGEST, KEEP_COLOURS, label="Original colours, if kept"))
    with gr.Row():
        wiring.control("seed", _line(label="Seed", placeholder="random"))
        wiring.control("size", _line(label="Size", placeholder="automatic, or such as 1200x800"))
    usual, elsewhere = profile.sampling.model_dump(), {*wiring.defaults(), *FINISH_SETTINGS, "draft", "method"}
    with gr.Row():
        for name, setting in SETTINGS.items():
            if name not in elsewhere:
                wiring.control(name, control_for(setting, usual.get(name, setting.default)))
    methods = [(NAMES[method], method) for method in list(METHODS) if not why_not(method, profile)]
    wiring.control("method", gr.Dropdown(methods, value="b-lora", label="Method", info=SETTINGS["method"].help))
    wiring.control("invert", gr.Checkbox(False, label="Restyle what the mask leaves out"))
    if profile.finish:
        wiring.control("finish", gr.Checkbox(True, label="Finish at full size"))


def build_training(wiring: Wiring) -> None:
    training = wiring.site.spec.profile.training
    hint = "ConsisLoRA keeps more of the content. It learns a content 1.5 times as long, and a style 2.5 times."
    wiring.control("closer", gr.Checkbox(False, label="Closer likeness", info=hint, elem_classes="redraws"))
    with gr.Row():
        wiring.control("train_steps", gr.Number(training.steps, label="Training steps", precision=0, min_width=110))
        wiring.control("rank", gr.Number(training.rank, label="LoRA rank", precision=0, min_width=110))
        wiring.control("lr", gr.Number(training.lr, label="Learning rate", step=1e-5, min_width=110))


def control_for(setting: Setting, value: Any, label: str = "") -> Any:
    """For a setting that has no control of its own making."""
    common = {"value": value, "label": label or setting.label, "info": setting.help, "min_width": 200}
    if setting.choices:
        return gr.Dropdown(list(setting.choices), **common)
    if setting.kind is bool:
        return gr.Checkbox(**common)
    if setting.kind is str:
        return gr.Textbox(**common)
    return gr.Number(precision=0, **common) if setting.kind is int else gr.Number(step=0.05, **common)

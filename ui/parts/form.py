"""The Create tab's controls, and the way between them and a `Recipe`."""

import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

import gradio as gr

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.studio import MOST_RESULTS, Studio
from blora_core.values.blocks import CONTENT, STYLE, Block
from blora_core.values.declaration import Setting
from blora_core.values.picture import parse_size
from blora_core.values.prompts import PRESETS, compose
from blora_core.values.recipe import DRAWING_SETTINGS, FINISH_SETTINGS, KEEP_COLOURS, SETTINGS, Recipe
from blora_core.values.settings import Profile, Training

from ..runtime.event import PageEvent, Updates
from ..runtime.workspace import Role

Values = dict[str, Any]  # By the control's name.
STRONGEST = 1.5  # The command line goes further.
_BLOCK_ROLES = {CONTENT: " (content)", STYLE: " (style)"}


class Form:
    """Each method that starts with `build` lays out one group of controls where it is called."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.controls: dict[str, Any] = {}

    def build_words(self) -> None:
        example = f"made of {self.profile.materials[0]}"
        words = ", ".join(self.profile.subjects + self.profile.materials)
        self.controls["words"] = gr.Textbox(
            info=f"Words it knows: {words}" if self.profile.note else None,
            label="Describe a change (optional)",
            placeholder=example,
            max_lines=3,
            elem_id="words",
        )

    def build_strength(self) -> None:
        slider: Any = partial(gr.Slider, value=1, step=0.05, buttons=[], min_width=200)
        with gr.Row():
            label = "Style strength (W5 \N{GREEK SMALL LETTER ALPHA})"
            self.controls["alpha"] = slider(0, STRONGEST, label=label, info="How much of the style", elem_id="alpha")
            if self.profile.finish:
                brush = SETTINGS["brush"]
                self.controls["brush"] = slider(
                    brush.least, brush.most, label=brush.label, info=brush.help, elem_id="brush"
                )
        with gr.Row():
            self.controls["keep"] = gr.Checkbox(False, label="Keep original colours")
            if self.profile.finish:
                self.controls["finish"] = gr.Checkbox(True, label="Finish at full size")

    def build_block_prompts(self) -> None:
        presets = [(f"{number}: {preset.label}", number) for number, preset in PRESETS.items()]
        hint = "Each block of the model can read its own prompt. [c] is the content and [s] the style."
        self.controls["preset"] = gr.Radio(presets, value=1, label="Preset", info=hint, elem_id="presets")
        with gr.Row():
            for block in Block:
                self.controls[block] = gr.Textbox(label=block + _BLOCK_ROLES.get(block, ""), min_width=150, max_lines=1)

    def build_settings(self) -> None:
        self.controls |= {
            "count": gr.Slider(1, MOST_RESULTS, 1, step=1, label="Number of pictures", info="Shown best first"),
            "content_alpha": gr.Slider(0, STRONGEST, 1, step=0.05, label="Content strength"),
            "keep_colours": gr.Slider(
                0, STRONGEST, KEEP_COLOURS, step=0.05, label="Original colours", info="When they are kept"
            ),
        }
        with gr.Row():
            self.controls |= {
                "seed": gr.Textbox(label="Seed", placeholder="random", max_lines=1, min_width=110),
                "size": gr.Textbox(label="Size", placeholder="automatic", max_lines=1, min_width=110),
            }
        usual = self.profile.sampling.model_dump()
        with gr.Row():
            for name, setting in SETTINGS.items():
                if name not in self.controls and (self.profile.finish or name not in FINISH_SETTINGS):
                    self.controls[name] = control_for(setting, usual.get(name, setting.default))
        self.controls["exact"] = gr.Checkbox(False, label="Send my words exactly as typed")

    def build_blend(self) -> None:
        self.controls["blend"] = gr.Slider(0, STRONGEST, 0.5, step=0.05, label="Second style's strength")

    def build_training(self) -> None:
        training = self.profile.training
        with gr.Row():
            self.controls |= {
                "train_steps": gr.Number(training.steps, label="Training steps", precision=0, min_width=110),
                "rank": gr.Number(training.rank, label="LoRA rank", precision=0, min_width=110),
                "lr": gr.Number(training.lr, label="Learning rate", step=1e-5, min_width=110),
            }

    @property
    def defaults(self) -> Values:
        return {name: control.value for name, control in self.controls.items()}

    def read(self, event: PageEvent) -> Values:
        """What this request sent, or else what the workspace remembers."""
        sent = {name: event.values[control] for name, control in self.controls.items() if control in event.values}
        return self.defaults | event.workspace.form | sent

    def updates(self, values: Values) -> Updates:
        return {self.controls[name]: value for name, value in values.items() if name in self.controls}


def control_for(setting: Setting, value: Any, label: str = "") -> Any:
    """For a setting that has no control of its own making."""
    common = {"value": value, "label": label or setting.label, "info": setting.help, "min_width": 200}
    if setting.choices:
        return gr.Dropdown(list(setting.choices), **common)
    if setting.kind is bool:
        return gr.Checkbox(**common)
    if setting.kind is str:
        return gr.Textbox(**common)
    return gr.Number(precision=0, **common) if setting.kind is int else gr.Number(step=0.5, **common)


def training_of(values: Values, profile: Profile) -> Training:
    return profile.training.overridden(steps=values["train_steps"], rank=values["rank"], lr=values["lr"])


def recipe_of(values: Values, cards: Mapping[Role, Card], studio: Studio) -> Recipe:
    content = cards["content"].as_content(values["content_alpha"]) if "content" in cards else None
    weights: dict[Role, float] = {"style": values["alpha"], "blend": values["blend"]}
    styles = [cards[role].as_style(weight) for role, weight in weights.items() if role in cards]
    words, seed, size = ((values[name] or "").strip() for name in ("words", "seed", "size"))
    if seed and not seed.isdecimal():
        raise InputError("The seed must be a whole number, or empty for a new one each time.")
    choices = {name: values.get(name) for name in SETTINGS} | {
        "keep_colours": values["keep_colours"] if values["keep"] and content else 0,
        "seed": seed or secrets.randbelow(100_000),
        "prompt": words if values["exact"] or not words else compose(words, content=bool(content), style=bool(styles)),
        "block_prompts": {block: values[block] for block in Block if (values[block] or "").strip()},
    }
    finish = values.get("finish", False)
    return studio.recipes.new(content, styles, size=parse_size(size) if size else None, finish=finish, **choices)


def values_of(recipe: Recipe, studio: Studio) -> Values:
    """The inverse of `recipe_of`. Another model's size and sampling would not suit this one, and are left out."""
    same_model = recipe.model.id == studio.spec.model.id
    values = {name: value for name, value in recipe.settings.items() if same_model or name not in DRAWING_SETTINGS}
    values |= {
        "words": recipe.prompt,
        "exact": bool(recipe.prompt),
        "keep": bool(recipe.keep_colours),
        "keep_colours": recipe.keep_colours or KEEP_COLOURS,
        "content_alpha": recipe.content.weight if recipe.content else 1,
        "seed": str(recipe.seed),
        "count": 1,
    }
    values |= {block: recipe.block_prompts.get(block, "") for block in Block}
    values |= {name: style.weight for name, style in zip(("alpha", "blend"), recipe.styles, strict=False)}
    values |= {
        name: min(values[name], STRONGEST)
        for name in values.keys() & {"alpha", "blend", "keep_colours", "content_alpha"}
    }
    if same_model:
        finished, size = bool(recipe.finish), recipe.result_size
        usual = size == studio.recipes.new(recipe.content, prompt="any", finish=finished).result_size
        values |= {"size": "" if usual else "{}x{}".format(*size), "finish": finished}
    return values

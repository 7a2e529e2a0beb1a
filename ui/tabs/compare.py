"""The Compare tab: grids, and the blind pick."""

import re
from typing import Any

import gradio as gr

from blora_core.errors import InputError
from blora_core.studies.blind import blind_study
from blora_core.studies.grid import LABELS, STRENGTHS, Grid
from blora_core.studio import Study
from blora_core.values.methods import METHODS
from blora_core.values.prompts import PRESETS
from blora_core.values.recipe import KEEP_COLOURS
from blora_core.values.settings import Profile
from blora_core.values.text import decimals
from blora_core.values.vocabulary import ignored_in

from ..parts.picker import Picker
from ..parts.study_pane import build_launcher, build_study_pane
from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring

_USES = {
    "As marked": "pairs",
    "In both roles": "both",
    "Contents only": "content",
    "Styles only": "style",
}
_NEEDS = {"content": "content", "keep_colours": "content", "style": "style", "alpha": "style"}
_SCENES = ("playing with a ball", "wearing a hat", "riding a bicycle", "in a boat")
_PLAIN: dict[str, Any] = {
    "rows": "content",
    "columns": "style",
    "use": "pairs",
    "alpha": "1",
    "keep_colours": "0",
    "seed": "0",
    "prompt": "",
    "preset": [1],
    "matching": False,
}


def starters(profile: Profile) -> dict[str, dict[str, Any]]:
    """The supplement's figures, as settings of the controls. A model gets only those whose words it knows."""
    medium = f"made of {profile.materials[0]}" if profile.ignores_other_words else "Watercolor painting of"
    figures: dict[str, dict[str, Any]] = {
        "Content by style": {},
        "Mix everything": {"use": "both"},
        "Style strengths": {"columns": "alpha", "alpha": ", ".join(map(str, STRENGTHS))},
        "Keeping colours": {
            "use": "content",
            "columns": "keep_colours",
            "keep_colours": f"0, {KEEP_COLOURS}, 1",
            "prompt": medium,
        },
        "The five presets": {"columns": "preset", "preset": list(PRESETS)},
        "One subject, many scenes": {"rows": "style", "columns": "prompt", "prompt": "\n".join(_SCENES)},
        "Materials": {
            "use": "content",
            "columns": "prompt",
            "prompt": "\n".join(f"made of {m}" for m in profile.materials),
        },
        "A matching set": {
            "use": "style",
            "rows": "style",
            "columns": "prompt",
            "prompt": "\n".join(profile.subjects),
            "alpha": "1.1",
            "matching": True,
        },
    }
    return {name: own for name, own in figures.items() if not ignored_in(own.get("prompt", ""), profile)}


class Compare:
    def __init__(self, wiring: Wiring) -> None:
        self.starters = {name: _PLAIN | own for name, own in starters(wiring.site.spec.profile).items()}
        with wiring.page("Compare"), gr.Row():
            with gr.Column(scale=2, min_width=320, elem_classes="dense"):
                self.picker = Picker(wiring, "compare")
                wiring.view("starters", self._paint_starters, {"fill": self._fill})
                _build_controls(wiring)
                build_launcher(
                    wiring, "grid-start", "Start the grid", lambda event: self._grid(event).study(event.studio)
                )
                with gr.Accordion("Blind pick", open=False):
                    _build_rivals(wiring)
                    build_launcher(wiring, "blind-start", "Start the blind pick", self._blind)
            with gr.Column(scale=3, min_width=320):
                build_study_pane(wiring, "compare")

    def _paint_starters(self, event: PageEvent) -> str:
        return event.render("starters", starters={name: own == _values(event) for name, own in self.starters.items()})

    def _fill(self, event: PageEvent) -> None:
        event.fill({f"grid-{name}": value for name, value in self.starters.get(event.click.id, {}).items()})

    def _grid(self, event: PageEvent) -> Grid:
        values = _values(event)
        contents, styles = self.picker.chosen(event, "content"), self.picker.chosen(event, "style")
        if values["use"] == "both":
            contents = styles = list({card.id: card for card in contents + styles}.values())
        for axis in (values["rows"], values["columns"]):
            if (role := _NEEDS.get(axis)) and values["use"] in {"content", "style"} - {role}:
                raise InputError(f"{LABELS[axis]} needs a {role}, but Pictures is set to {values['use']}s only.")
        lists = {
            "alpha": decimals(values["alpha"]),
            "keep_colours": decimals(values["keep_colours"]),
            "seed": re.findall(r"[^\s,;]+", values["seed"]),
            "prompt": [line for line in values["prompt"].splitlines() if line.strip()],
            "preset": values["preset"],
        }
        return Grid().but(
            matching=values["matching"],
            rows=[values["rows"]],
            columns=[values["columns"]],
            content=contents if values["use"] != "style" else [],
            style=styles if values["use"] != "content" else [],
            **{name: given for name, given in lists.items() if given},
        )

    def _blind(self, event: PageEvent) -> Study:
        setting, rivals = event.form["blind-setting"], [event.form["blind-either"], event.form["blind-or"]]
        values = rivals if setting == "prompt" else decimals(" ".join(rivals))
        if setting == "method":
            values = list(map(_method, rivals))
        return blind_study(event.studio, self._grid(event).but(**{setting: values}), setting)


def _method(typed: str) -> str:
    for method in METHODS.values():
        if typed.strip().casefold() in (method.name, method.label.casefold()):
            return method.name
    raise InputError(f"Type two of these methods: {', '.join(method.label for method in METHODS.values())}.")


def _values(event: PageEvent) -> dict[str, Any]:
    return {name: event.form[f"grid-{name}"] for name in _PLAIN}


def _build_controls(wiring: Wiring) -> None:
    axes = [(label, name) for name, label in LABELS.items() if name != "method"]
    menus: dict[str, tuple[str, Any]] = {
        "rows": ("Down the side", axes),
        "columns": ("Along the top", axes),
        "use": ("Pictures", [*_USES.items()]),
    }
    with gr.Row():
        for name, (label, choices) in menus.items():
            menu = gr.Dropdown(choices, value=_PLAIN[name], label=label, filterable=False, min_width=140)
            wiring.control(f"grid-{name}", menu)
    with gr.Row():
        for name, label in {"alpha": "Style strengths", "keep_colours": "Original colours", "seed": "Seeds"}.items():
            wiring.control(f"grid-{name}", gr.Textbox(_PLAIN[name], label=label, max_lines=1, min_width=100))
    with gr.Row():
        wiring.control("grid-prompt", gr.Textbox("", label="Words, a line for each", lines=1, max_lines=4))
        presets = gr.CheckboxGroup(list(PRESETS), value=[1], label="Block presets", elem_classes="pills")
        wiring.control("grid-preset", presets)
    wiring.control("grid-matching", gr.Checkbox(False, label="Match each picture to the first words' (StyleAligned)"))


def _build_rivals(wiring: Wiring) -> None:
    settings = [(LABELS[name], name) for name in ("alpha", "keep_colours", "preset", "prompt", "method")]
    hint = "Pick the better of two results for each pair, without knowing which setting made it."
    wiring.control("blind-setting", gr.Dropdown(settings, value="alpha", label="Setting to test", info=hint))
    with gr.Row():
        wiring.control("blind-either", gr.Textbox("0.8", label="Either", min_width=80))
        wiring.control("blind-or", gr.Textbox("1.1", label="Or", min_width=80))

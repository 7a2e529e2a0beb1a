"""The Compare tab: grids, and the blind pick."""

import re
from functools import partial
from typing import Any

import gradio as gr

from blora_core.store.study import Study
from blora_core.studies.blind import blind_study
from blora_core.studies.grid import LABELS, STRENGTHS, Grid
from blora_core.values.prompts import PRESETS
from blora_core.values.recipe import KEEP_COLOURS
from blora_core.values.settings import Profile

from ..parts.picker import Picker
from ..parts.study_pane import Launcher, StudyPane
from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring
from .create import Create

_USES = {
    "Contents with styles": "pairs",
    "Every picture in both roles": "both",
    "Contents only": "content",
    "Styles only": "style",
}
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
}


def starters(profile: Profile) -> dict[str, dict[str, Any]]:
    """The supplement's figures, as settings of the controls."""
    return {
        "Content by style": {},
        "Mix everything": {"use": "both"},
        "Style strengths": {"columns": "alpha", "alpha": ", ".join(map(str, STRENGTHS))},
        "Keeping colours": {
            "use": "content",
            "columns": "keep_colours",
            "keep_colours": f"0, {KEEP_COLOURS}, 1",
            "prompt": "Watercolor painting of",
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
        },
    }


class Compare:
    def __init__(self, wiring: Wiring, create: Create) -> None:
        with wiring.page("Compare"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.picker = Picker(wiring, "compare", several=True)
                with gr.Row(elem_classes="starters"):
                    buttons = {
                        gr.Button(name, size="sm", min_width=0): own
                        for name, own in starters(wiring.site.spec.profile).items()
                    }
                self._build_controls()
                controls = list(self.controls.values())
                Launcher(
                    wiring,
                    "grid-start",
                    "Start the grid",
                    lambda event: self._grid(event).study(event.studio),
                    controls,
                )
                with gr.Accordion("Blind pick", open=False):
                    settings = [(LABELS[name], name) for name in ("alpha", "keep_colours", "preset", "prompt")]
                    hint = "Pick the better of two results for each pair, without knowing which setting made it."
                    self.setting = gr.Dropdown(settings, value="alpha", label="Setting to test", info=hint)
                    with gr.Row():
                        self.rivals = [
                            gr.Textbox(text, label=name, min_width=80)
                            for name, text in (("Either", "0.8"), ("Or", "1.1"))
                        ]
                    Launcher(wiring, "blind-start", "Start the blind pick", self._blind, [self.setting, *self.rivals])
            with gr.Column(scale=3, min_width=320):
                StudyPane(wiring, "compare", create.restore, create.controls)
        for button, own in buttons.items():
            wiring.on([button.click], partial(self._fill, _PLAIN | own), outputs=controls)
        wiring.repaint_on([*controls, self.setting, *self.rivals])

    def _build_controls(self) -> None:
        axes = [(label, name) for name, label in LABELS.items()]
        with gr.Row():
            self.controls: dict[str, Any] = {
                "rows": gr.Dropdown(axes, value=_PLAIN["rows"], label="Down the side", min_width=120),
                "columns": gr.Dropdown(axes, value=_PLAIN["columns"], label="Along the top", min_width=120),
            }
        with gr.Accordion("Values", open=False):
            hint = "What is neither down the side nor along the top takes its first value."
            self.controls["use"] = gr.Dropdown(list(_USES.items()), value="pairs", label="Pictures", info=hint)
            with gr.Row():
                for name, label in (
                    ("alpha", "Style strengths"),
                    ("keep_colours", "Original colours"),
                    ("seed", "Seeds"),
                ):
                    self.controls[name] = gr.Textbox(str(_PLAIN[name]), label=label, max_lines=1, min_width=100)
            self.controls["prompt"] = gr.Textbox(label="Words", info="One line for each", lines=2)
            self.controls["preset"] = gr.CheckboxGroup(list(PRESETS), value=[1], label="Block presets")

    def _fill(self, values: dict[str, Any], event: PageEvent) -> None:
        filled = {self.controls[name]: value for name, value in values.items()}
        event.values |= filled
        event.updates |= filled

    def _grid(self, event: PageEvent) -> Grid:
        values = {name: event.values[control] for name, control in self.controls.items()}
        contents, styles = self.picker.chosen(event, "content"), self.picker.chosen(event, "style")
        if values["use"] == "both":
            contents = styles = list({card.id: card for card in contents + styles}.values())
        lists = {name: re.findall(r"[^\s,;]+", values[name] or "") for name in ("alpha", "keep_colours", "seed")}
        lists |= {
            "prompt": [line for line in (values["prompt"] or "").splitlines() if line.strip()],
            "preset": values["preset"],
        }
        return Grid().but(
            rows=[values["rows"]],
            columns=[values["columns"]],
            content=contents if values["use"] != "style" else [],
            style=styles if values["use"] != "content" else [],
            **{name: given for name, given in lists.items() if given},
        )

    def _blind(self, event: PageEvent) -> Study:
        setting = event.values[self.setting]
        grid = self._grid(event).but(**{setting: [event.values[rival] or "" for rival in self.rivals]})
        return blind_study(event.studio, grid, setting)
